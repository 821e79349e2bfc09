<?php

declare(strict_types=1);

namespace Delayer\Internal;

/** The `$_driver` that subclasses of the original client use. The client itself needs no phpredis. */
final class PhpRedis
{
    public static function create(): \Redis
    {
        if (!extension_loaded('redis')) {
            throw new \Error('Delayer\Client::$_driver is a phpredis object, and phpredis is not loaded');
        }
        return new \Redis();
    }

    /** @param array{host: string, port: int, login: list<string>, database: int, prefix: string} $settings */
    public static function connect(\Redis $driver, #[\SensitiveParameter] array $settings): void
    {
        $driver->connect($settings['host'], $settings['port']);
        if ($settings['login'] !== []) {
            $driver->auth($settings['login']);
        }
        $driver->select($settings['database']);
        if ($settings['prefix'] !== '') {
            $driver->setOption(\Redis::OPT_PREFIX, $settings['prefix']);
        }
    }

    /** Where a driver is connected, as a client's settings; null when it is not. */
    public static function settings(object $driver): ?object
    {
        if (!$driver instanceof \Redis || !$driver->isConnected()) {
            return null;
        }
        return (object) [
            'host' => $driver->getHost(),
            'port' => $driver->getPort(),
            'database' => $driver->getDBNum(),
            'password' => $driver->getAuth(),
            'key_prefix' => $driver->getOption(\Redis::OPT_PREFIX),
        ];
    }
}
