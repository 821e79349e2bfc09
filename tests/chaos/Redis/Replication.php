<?php

namespace Delayer\Chaos\Redis;

use Delayer\Tests\Support\{Process, RedisServer};

final class Replication
{
    /** Returns when a replica has all that the primary has now. */
    public static function catchUp(RedisServer $primary): void
    {
        $offset = $primary->info('master_repl_offset');
        Process::eventually('the replica', function () use ($primary, $offset) {
            // WAIT asks the replica for its offset, which it otherwise tells once a second.
            $primary->run('PUBLISH', 'mark', '');
            $primary->run('WAIT', 1, 1);
            return preg_match('/state=online,offset=(\d+)/', $primary->run('INFO', 'replication'), $match) && $match[1] > $offset;
        });
    }
}
