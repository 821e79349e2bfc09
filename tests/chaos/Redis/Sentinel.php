<?php

namespace Delayer\Chaos\Redis;

use Delayer\Chaos\{Fault, Proxy, Stage};
use Delayer\Tests\Support\{Process, RedisServer, Sentinels};

/** A primary and a replica that actors find through a sentinel. */
final class Sentinel implements Deployment
{
    private Sentinels $sentinels;

    public function __construct(private Stage $stage)
    {
        $this->sentinels = new Sentinels(self::DURABLE);
        $this->sentinels->sentinel->run('SENTINEL', 'SET', 'jobs', 'down-after-milliseconds', 2000);
    }

    public function link(): ?Proxy
    {
        return null;
    }

    public function url(?Proxy $link): string
    {
        return $this->sentinels->url() . '?timeout=1&wait_replicas=' . (int) $this->stage->settings->wait;
    }

    public function primaries(): array
    {
        return [$this->sentinels->primary()];
    }

    public function ping(): void
    {
        $this->sentinels->primary()->run('PING');
    }

    public function faults(): array
    {
        return [
            'flush scripts' => [Fault::HARMLESS, fn () => $this->sentinels->primary()->run('SCRIPT', 'FLUSH')],
            'cut all' => [Fault::BREAKS, fn () => $this->sentinels->primary()->run('CLIENT', 'KILL', 'TYPE', 'normal')],
            'fail over' => [Fault::REWINDS, fn () => $this->replace(fn ($old) => $old->kill(), fn ($old) => $old->start())],
            // The old primary wakes up as one, and acts on what was sent to it meanwhile.
            'freeze' => [Fault::REWINDS, fn () => $this->replace(fn ($old) => $old->signal(SIGSTOP), fn ($old) => $old->signal(SIGCONT))],
        ];
    }

    private function replace(callable $strike, callable $revive): callable
    {
        $old = $this->sentinels->primary();
        Replication::catchUp($old);
        $strike($old);
        Process::eventually('a new primary', fn () => $this->sentinels->primary() !== $old);
        $revive($old);
        // The sentinel would take ten seconds over it.
        $old->run('REPLICAOF', '127.0.0.1', $this->sentinels->primary()->port);
        return fn () => $this->recover($old);
    }

    private function recover(RedisServer $replica): void
    {
        Replication::catchUp($this->sentinels->primary());
        Process::eventually('the sentinel to see the replica', function () use ($replica) {
            $seen = array_merge(...$this->sentinels->sentinel->run('SENTINEL', 'REPLICAS', 'jobs'));
            return in_array("127.0.0.1:{$replica->port}", $seen) && in_array('ok', $seen);
        });
    }
}
