<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use think\App;
use think\Container;

/** Runs in every request of an app that has think-queue, so it only makes bindings. */
final class Boot
{
    public static bool $enabled = false;

    public static function start(bool $enabled): void
    {
        self::$enabled = $enabled;
        $app = Container::getInstance();
        if (!$app instanceof App) {
            return;
        }
        // Closures, since a class name is an alias, and aliases can form a loop with the service's own.
        if ($enabled && !$app->bound(\think\Queue::class)) {
            $app->bind(\think\Queue::class, static fn (App $app): object => Support::manager($app));
        }
        if ($enabled && !$app->bound(\think\queue\Worker::class)) {
            $app->bind(\think\queue\Worker::class, static fn (App $app): object => Support::worker($app));
        }
        if (PHP_SAPI === 'cli') {
            \think\Console::starting(static fn (\think\Console $console) => $console->addCommands([StatusCommand::class]));
        }
    }
}
