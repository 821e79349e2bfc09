<?php

namespace Delayer\Bench;

use Delayer\Client;
use Delayer\Message;
use Delayer\Tests\Support\Php;
use Delayer\Tests\Support\Process;
use Delayer\Tests\Support\RedisServer;

/** One Redis, and the programs that compete on it. */
final class Arena
{
    public readonly RedisServer $redis;
    public readonly int $rounds;

    public function __construct()
    {
        $this->redis = new RedisServer();
        $this->rounds = (int) (getenv('ROUNDS') ?: 5);
    }

    public function client(): Client
    {
        return new Client(['port' => $this->redis->port]);
    }

    /** Empties Redis and stores jobs that are all due at one moment, which it returns. */
    public function loadBurst(string $topic, int $jobs): \DateTimeImmutable
    {
        $this->redis->run('FLUSHALL');
        [$client, $due] = [$this->client(), new \DateTimeImmutable('+15 seconds')];
        $message = fn ($id) => new Message(['id' => $id, 'topic' => $topic, 'body' => str_pad($id, 100)]);
        for ($first = 0; $first < $jobs; $first += 10_000) {
            $client->pushMany(array_map($message, range($first, min($first + 10_000, $jobs) - 1)), $due);
        }
        return $due;
    }

    public function isPresent(string $contender): bool
    {
        return match ($contender) {
            'original' => (bool) getenv('DELAYER_ORIGINAL_CLIENT'),
            'earlier' => (bool) getenv('DELAYER_EARLIER'),
            'BullMQ' => is_dir(__DIR__ . '/node_modules/bullmq'),
            default => true,
        };
    }

    /** Starts a task of a contender. Each prints one JSON value, and fails unless every job arrived once. */
    public function start(string $contender, string $task, array $terms = []): Process
    {
        $terms += ['port' => $this->redis->port, 'jobs' => 1, 'bytes' => 100, 'topics' => 1, 'delay' => 0, 'batch' => 500];
        $arguments = [$task, json_encode($terms)];
        $script = ['-d', 'memory_limit=2G', __DIR__ . '/peers/php.php', ...$arguments];
        return match ($contender) {
            'Delayer' => Php::start($script),
            'earlier' => Php::start(['-d', 'extension=' . getenv('DELAYER_EARLIER'), ...$script], []),
            'original' => Php::start($script, ['redis']),
            'BullMQ' => new Process(['node', __DIR__ . '/peers/bullmq.mjs', ...$arguments]),
        };
    }

    /** Runs a task on an empty Redis; null for an absent peer. */
    public function measure(string $contender, string $task, array $terms = []): mixed
    {
        $this->redis->run('FLUSHALL');
        if (!$this->isPresent($contender)) {
            return null;
        }
        return json_decode($this->start($contender, $task, $terms)->finish(900), true, flags: JSON_THROW_ON_ERROR);
    }

    /** Runs each measurement in turn, round after round, and returns the results of each. */
    public function alternate(array $measurements): array
    {
        $results = [];
        for ($round = 0; $round < $this->rounds; $round++) {
            foreach ($measurements as $name => $measure) {
                $results[$name][] = $measure();
            }
        }
        return $results;
    }
}
