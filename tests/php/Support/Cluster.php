<?php

namespace Delayer\Tests\Support;

/** A Redis Cluster whose primaries have equal ranges of slots. */
final class Cluster
{
    /** @var list<RedisServer> */
    public readonly array $nodes;

    public function __construct(int $primaries = 2, array $arguments = [])
    {
        $this->nodes = array_map(fn () => new RedisServer(['--cluster-enabled', 'yes', ...$arguments]), range(1, $primaries));
        $firstSlot = fn ($number) => intdiv(16384 * $number, $primaries);
        foreach ($this->nodes as $number => $node) {
            $node->run('CLUSTER', 'ADDSLOTS', ...range($firstSlot($number), $firstSlot($number + 1) - 1));
            $node->run('CLUSTER', 'MEET', '127.0.0.1', $this->nodes[0]->port);
        }
        foreach ($this->nodes as $node) {
            Process::eventually('the cluster', fn () => str_contains($node->run('CLUSTER', 'INFO'), 'cluster_state:ok'));
        }
    }

    public function url(): string
    {
        return "redis+cluster://127.0.0.1:{$this->nodes[0]->port}";
    }
}
