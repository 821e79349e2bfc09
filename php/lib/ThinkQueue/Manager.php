<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

/** think\Queue, with Delayer's connectors for the `redis` and `database` types. */
class Manager extends \think\Queue
{
    private ?\think\Queue $stock = null;

    /** Why a connection keeps its stock driver, or null. */
    public function obstacle(string $name): ?string
    {
        $type = (string) $this->resolveType($name);
        return match (true) {
            strtolower($type) === 'redis' => null,
            strtolower($type) === 'database' => DatabaseConnector::obstacle($this->app, (array) $this->resolveConfig($name)),
            default => "the type {$type} needs no replacing",
        };
    }

    /** @param string|list<string>|null $name */
    public function forgetDriver(mixed $name = null): static
    {
        $this->stock?->forgetDriver($name);
        parent::forgetDriver($name);
        return $this;
    }

    protected function driver(?string $name = null): mixed
    {
        // Swoole makes phpredis and PDO yield. A call into the core would block every coroutine.
        if (class_exists(\Swoole\Coroutine::class, false) && \Swoole\Coroutine::getCid() > 0) {
            return ($this->stock ??= new \think\Queue($this->app))->connection($name);
        }
        return parent::driver($name);
    }

    protected function createDriver(string $name): mixed
    {
        if ($this->obstacle($name) !== null) {
            return parent::createDriver($name);
        }
        $config = (array) $this->resolveConfig($name);
        $isRedis = strtolower((string) $this->resolveType($name)) === 'redis';
        $connector = $isRedis ? new RedisConnector($config) : new DatabaseConnector($this->app, $config);
        $connector->setApp($this->app);
        $connector->setConnection($name);
        return $connector;
    }
}
