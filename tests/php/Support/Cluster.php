<?php

namespace Delayer\Tests\Support;

/** A Redis Cluster of two primaries. */
final class Cluster
{
    /** @var list<RedisServer> */
    public readonly array $nodes;

    public function __construct()
    {
        $this->nodes = array_map(fn () => new RedisServer(['--cluster-enabled', 'yes']), [0, 1]);
        foreach ($this->nodes as $number => $node) {
            $node->run('CLUSTER', 'ADDSLOTS', ...range($number * 8192, $number * 8192 + 8191));
        }
        $this->nodes[0]->run('CLUSTER', 'MEET', '127.0.0.1', $this->nodes[1]->port);
        foreach ($this->nodes as $node) {
            Process::eventually('the cluster', fn () => str_contains($node->run('CLUSTER', 'INFO'), 'cluster_state:ok'));
        }
    }

    public function url(): string
    {
        return "redis+cluster://127.0.0.1:{$this->nodes[0]->port}";
    }
}
