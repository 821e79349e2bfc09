<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use think\App;
use think\db\PDOConnection;

/**
 * Redis jobs that were pushed inside a database transaction, and must not run before their rows exist.
 *
 * Each is stored at once, due after a grace period, and moved up when the transaction ends. So a
 * process that dies in between only makes it late.
 */
final class HeldJobs
{
    private const GRACE_SECONDS = 30;

    /** @var list<array{App, Store, string, list<string>, float}> */
    private static array $held = [];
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
        $due = $store->pushAfterTransaction($queue, $payloads, $delay, self::GRACE_SECONDS);
        if ($due === null) {
            return;
        }
        self::$held[] = [$app, $store, $queue, $payloads, $due];
        $store->watchTransactions();
        if (!self::$releasesAtShutdown) {
            self::$releasesAtShutdown = true;
            register_shutdown_function(self::release(...), true);
        }
    }

    public static function release(bool $atShutdown = false): void
    {
        [$held, self::$held] = [self::$held, []];
        try {
            foreach ($held as [$app, $store, $queue, $payloads, $due]) {
                if (!$atShutdown && self::inTransaction($app)) {
                    self::$held[] = [$app, $store, $queue, $payloads, $due];
                    $store->watchTransactions();
                } else {
                    $store->reschedule($queue, $payloads, $due);
                }
            }
        } catch (\Delayer\Exception $error) {
            // The commit has succeeded, and must not seem to fail.
            error_log("Delayer: {$error->getMessage()}; jobs pushed in the transaction run after the grace period");
        }
    }
}
