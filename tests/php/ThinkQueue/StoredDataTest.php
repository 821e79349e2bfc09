<?php

namespace Delayer\Tests\ThinkQueue;

use Delayer\Tests\Support\Snapshot;

/** What the drivers of 0.1.0 stored opens whole. tests/fixtures/0.1.0/write.php wrote it. */
final class StoredDataTest extends TestCase
{
    private const READ = '
        $found = ["stats" => array_filter(Queue::stats()), "dead" => array_column(Queue::deadLetters(), "error", "body")];
        while ($job = Queue::pop()) {
            $found["jobs"][] = json_decode($job->getRawBody())->data . " {$job->attempts()}";
            $job->delete();
        }
        echo json_encode($found + ["left" => Queue::size()]);';

    public function testEveryStateOpensAndDueJobsComeOutWithTheirAttempts()
    {
        $ready = ['ready 1', str_repeat('订单', 1500) . ' 1', 'twin 1', 'twin 1'];
        $dead = ['{broken' => 'malformed payload: key must be a string at line 1 column 2'];
        $byAge = [
            0 => [['delayed' => 2, 'ready' => 4, 'reserved' => 1, 'dead' => 1], $ready, 3],
            7200 => [['ready' => 7, 'dead' => 1], [...$ready, 'held 2', 'released 2', 'delayed 1'], 0],
        ];
        foreach (self::drivers(self::ALL) as $driver) {
            foreach ($byAge as $age => [$stats, $jobs, $left]) {
                $app = self::app($driver, ['retry_after' => 3600]);
                $driver === 'redis'
                    ? Snapshot::of('0.1.0', 'think-redis')->loadRedis($app->redis, $age)
                    : Snapshot::of('0.1.0', 'think-sql')->loadTable($app->pdo, 'shop_jobs', $age);
                $found = json_decode($app->script(self::READ)->finish(), true);
                $this->assertSame(compact('stats', 'dead', 'jobs', 'left'), $found, "{$driver}, {$age} s old");
            }
        }
    }
}
