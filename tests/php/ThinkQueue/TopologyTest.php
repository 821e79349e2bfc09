<?php

namespace Delayer\Tests\ThinkQueue;

use Delayer\Tests\Support\Cluster;
use Delayer\Tests\Support\Sentinels;

final class TopologyTest extends TestCase
{
    public function testAUrlNamesAClusterOrSentinels()
    {
        foreach ([new Cluster(), new Sentinels()] as $redis) {
            $app = self::app('redis', ['url' => $redis->url(), 'password' => '', 'select' => 0]);
            $worker = $app->think(['queue:work', '--queue', 'a,b']);
            $app->script('Queue::later(1, "Probe@quiet", "later", "b"); Queue::push("Probe@quiet", "now", "a");')->finish();
            $this->assertSame(['now', 'later'], self::saidAfter(2, $worker));
            $this->assertSame(0, $app->redis->run('DBSIZE'));
        }
    }
}
