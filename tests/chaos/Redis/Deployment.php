<?php

namespace Delayer\Chaos\Redis;

use Delayer\Chaos\Proxy;
use Delayer\Tests\Support\RedisServer;

/** The Redis servers of a run. */
interface Deployment
{
    /** A short file loads quickly, and has Redis killed in the middle of rewrites too. */
    public const DURABLE = [
        '--appendonly', 'yes', '--appendfsync', 'always', '--auto-aof-rewrite-min-size', '4mb', '--repl-diskless-sync-delay', '0',
    ];

    /** The proxy for one more actor, where actors do not find the servers themselves. */
    public function link(): ?Proxy;

    public function url(?Proxy $link): string;

    /** @return list<RedisServer> */
    public function primaries(): array;

    /** Returns when the primaries have answered. */
    public function ping(): void;

    /**
     * By name: a fault's effect, and a function that causes it. That may return another, which mends the rest.
     *
     * @return array<string, array{string, callable}>
     */
    public function faults(): array;
}
