<?php

namespace Delayer\Tests\Support;

/** A primary and a replica, watched by one sentinel that fails over after a second of silence. */
final class Sentinels
{
    /** @var list<RedisServer> */
    public readonly array $servers;
    public readonly RedisServer $sentinel;

    public function __construct(array $arguments = [])
    {
        $arguments = [...$arguments, '--repl-diskless-sync-delay', 0];
        $this->servers = [$primary, $replica] = [new RedisServer($arguments), new RedisServer($arguments)];
        $replica->run('REPLICAOF', '127.0.0.1', $primary->port);
        Process::eventually('the replica', fn () => str_contains($primary->run('INFO', 'replication'), 'state=online'));
        $this->sentinel = new RedisServer(sentinel: "sentinel monitor jobs 127.0.0.1 {$primary->port} 1
            sentinel down-after-milliseconds jobs 1000
            sentinel failover-timeout jobs 3000\n");
        Process::eventually('the sentinel', fn () => str_contains($this->sentinel->run('INFO', 'sentinel'), 'slaves=1'));
    }

    public function url(): string
    {
        return "redis+sentinel://127.0.0.1:{$this->sentinel->port}/jobs";
    }

    public function primary(): RedisServer
    {
        [, $port] = $this->sentinel->run('SENTINEL', 'get-master-addr-by-name', 'jobs');
        return $this->servers[$this->servers[0]->port === (int) $port ? 0 : 1];
    }
}
