<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use think\App;
use think\db\PDOConnection;

/** Tells the stores that hold Redis jobs back for a database transaction when it has ended. */
final class HeldJobs
{
    /** @var array<int, array{App, Store}> */
    private static array $holders = [];
    private static bool $releasesAtShutdown = false;

    public static function inTransaction(App $app): bool
    {
        foreach ($app->make(\think\Db::class)->getInstance() as $connection) {
            $pdo = $connection instanceof PDOConnection ? $connection->getPdo() : false;
            if ($pdo !== false && $pdo->inTransaction()) {
                return true;
            }
        }
        return false;
    }

    /** @param list<string> $payloads */
    public static function push(App $app, Store $store, string $queue, array $payloads, mixed $delay): void
    {
        $store->hold($queue, $payloads, $delay);
        self::await($app, $store);
        if (!self::$releasesAtShutdown) {
            self::$releasesAtShutdown = true;
            register_shutdown_function(self::release(...), true);
        }
    }

    public static function release(bool $atShutdown = false): void
    {
        [$holders, self::$holders] = [self::$holders, []];
        foreach ($holders as [$app, $store]) {
            try {
                if (!$atShutdown && self::inTransaction($app)) {
                    self::await($app, $store);
                } else {
                    $store->releaseHeld();
                }
            } catch (\Delayer\Exception $error) {
                // The commit has succeeded, and must not seem to fail.
                error_log("Delayer: {$error->getMessage()}; jobs pushed in the transaction run after the grace period");
            }
        }
    }

    private static function await(App $app, Store $store): void
    {
        self::$holders[spl_object_id($store)] = [$app, $store];
        $store->watchTransactions();
    }
}
