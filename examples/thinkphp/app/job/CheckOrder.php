<?php

declare(strict_types=1);

namespace app\job;

use think\facade\Cache;
use think\queue\Job;

/** Queue::later(3, CheckOrder::class, ['oid' => 123], 'checkOrder'). Nothing here knows of Delayer. */
class CheckOrder
{
    /** @param array{oid: int} $data */
    public function fire(Job $job, array $data): void
    {
        if (Cache::get("paid:{$data['oid']}") || $job->attempts() > 60) {
            echo "order {$data['oid']} settled at attempt {$job->attempts()}\n";
            $job->delete();
        } else {
            $job->release(2);
        }
    }

    /** @param array{oid: int} $data */
    public function failed(array $data): void
    {
        echo "order {$data['oid']} failed\n";
    }
}
