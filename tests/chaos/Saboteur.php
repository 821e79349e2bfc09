<?php

namespace Delayer\Chaos;

/**
 * Breaks guarantees behind the product's back, to show that the ledger notices. The producer helps, by
 * leaving out the keys, priorities and removals that it records.
 */
final class Saboteur
{
    public const EXPECTED = ['lost', 'early', 'altered', 'repeated', 'revived', 'out of turn', 'overtaking'];

    public function __construct(private Stage $stage)
    {
    }

    public function strike(): void
    {
        [$redis] = $this->stage->redis->primaries();
        $ids = preg_grep('/^plain:/', $redis->run('ZRANGE', 'delayer:job_pool', microtime(true) + 1, '+inf', 'BYSCORE'));
        if (count($ids) >= 3) {
            [$lost, $early, $altered] = array_values($ids);
            $redis->run('DEL', "delayer:job_bucket:{$lost}");
            $redis->run('ZADD', 'delayer:job_pool', 'XX', 1.5, $early);
            $redis->run('HSET', "delayer:job_bucket:{$altered}", 'body', "{$altered} plain changed");
        }
        foreach ($redis->run('ZRANGE', 'delayer:leases', 0, -1) as $held) {
            $redis->run('ZADD', 'delayer:leases', 'XX', 0, $held);
        }
    }
}
