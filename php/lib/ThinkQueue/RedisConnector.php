<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;

/** think-queue's Redis connector, on the core. It needs no phpredis. */
class RedisConnector extends \think\queue\connector\Redis
{
    use Connection;

    /** Spares decoding a payload for its id. */
    private string $lastId = '';

    /** @param array<array-key, mixed> $config */
    public function __construct(#[\SensitiveParameter] private array $config)
    {
        $this->default = $config['queue'] ?? 'default';
        $this->retryAfter = $config['retry_after'] ?? 60;
        $this->blockFor = $config['block_for'] ?? null;
        $this->store = new Store();
        $this->store->openRedis((object) [
            'url' => $config['url'] ?? null,
            'host' => $config['host'] ?? '127.0.0.1',
            'port' => $config['port'] ?? null,
            'password' => $config['password'] ?? null,
            'database' => $config['select'] ?? null,
            'connect_timeout' => max(0, (float) ($config['timeout'] ?? 0)),
            'timeout' => empty($config['url']) ? max(0, (float) ini_get('default_socket_timeout')) : null,
            'busy_wait' => $config['busy_wait'] ?? null,
        ], $this->retryAfter);
        unset($this->redis);
    }

    /** The stock phpredis client, for code that reaches for it. */
    public function __get(string $name): mixed
    {
        if ($name === 'redis' && !empty($this->config['url'])) {
            throw new \LogicException('A queue connection with a url has no phpredis client');
        }
        return $name === 'redis' ? $this->redis = parent::__make($this->config)->redis : null;
    }

    public function push(mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        return $this->later(0, $job, $data, $queue);
    }

    /** @param array<array-key, mixed> $options */
    public function pushRaw(mixed $payload, mixed $queue = null, array $options = []): mixed
    {
        return $this->laterRaw(0, $payload, $queue);
    }

    public function later(mixed $delay, mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        $this->schedule($queue, [$this->createPayload($job, $data)], $delay);
        return $this->lastId;
    }

    public function bulk(mixed $jobs, mixed $data = '', mixed $queue = null): void
    {
        $this->schedule($queue, $this->createPayloads($jobs, $data), 0);
    }

    public function pop(mixed $queue = null): ?RedisJob
    {
        // As with BLPOP, a block_for of 0 waits for ever.
        return $this->popWithin($queue, $this->blockFor === null ? 0.0 : ((float) $this->blockFor ?: INF));
    }

    public function popWithin(mixed $queue, float $seconds): ?RedisJob
    {
        $job = $this->reserve($queue, $seconds);
        return $job === null ? null : new RedisJob($this->app, $this, $this->store, $job, $this->connection, $queue);
    }

    protected function laterRaw(mixed $delay, mixed $payload, mixed $queue = null): mixed
    {
        $this->schedule($queue, [(string) $payload], $delay);
        return ((array) json_decode((string) $payload, true))['id'] ?? null;
    }

    protected function getRandomId(): string
    {
        return $this->lastId = bin2hex(random_bytes(16));
    }

    /** @param list<string> $payloads */
    private function schedule(mixed $queue, array $payloads, mixed $delay): void
    {
        if ($this->app->exists('db') && HeldJobs::inTransaction($this->app)) {
            HeldJobs::push($this->app, $this->store, $this->name($queue), $payloads, $delay);
        } else {
            $this->store->push($this->name($queue), $payloads, $delay);
        }
    }
}
