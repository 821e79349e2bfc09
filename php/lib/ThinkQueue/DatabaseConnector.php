<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use think\App;
use think\db\PDOConnection;

/** think-queue's database connector, on the core and on the app's own connection. */
class DatabaseConnector extends \think\queue\connector\Database
{
    use Connection;

    private Statements $statements;

    /** @param array<array-key, mixed> $config */
    public function __construct(App $app, array $config)
    {
        $db = self::database($app, $config);
        assert($db instanceof PDOConnection);
        parent::__construct($db, $config['table'], $config['queue'] ?? 'default', $config['retry_after'] ?? 60);
        $this->statements = new Statements($db);
        $this->store = $this->statements->open($db->name((string) $this->table)->getTable(), $this->retryAfter);
    }

    /**
     * Why a connection keeps its stock driver, or null.
     *
     * @param array<array-key, mixed> $config
     */
    public static function obstacle(App $app, array $config): ?string
    {
        return Statements::driver(self::database($app, $config)) === null
            ? 'the database is not MySQL, MariaDB, PostgreSQL or SQLite'
            : null;
    }

    public function bulk(mixed $jobs, mixed $data = '', mixed $queue = null): int
    {
        $payloads = $this->createPayloads($jobs, $data);
        $this->store->push($this->name($queue), $payloads, 0);
        return count($payloads);
    }

    public function pop(mixed $queue = null): ?DatabaseJob
    {
        $job = $this->reserve($queue);
        return $job === null ? null : new DatabaseJob($this->app, $this, $this->store, $job, $this->connection);
    }

    protected function pushToDatabase(mixed $queue, mixed $payload, mixed $delay = 0, mixed $attempts = 0): mixed
    {
        if ($attempts) {
            return parent::pushToDatabase($queue, $payload, $delay, $attempts);
        }
        $this->store->push($this->name($queue), [(string) $payload], $delay);
        return $this->statements->lastId();
    }

    /** @param array<array-key, mixed> $config */
    private static function database(App $app, array $config): object
    {
        return $app->make(\think\Db::class)->connect(isset($config['connection']) ? (string) $config['connection'] : null);
    }
}
