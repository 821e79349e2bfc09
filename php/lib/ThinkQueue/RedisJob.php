<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use Delayer\Job;
use think\App;

class RedisJob extends \think\queue\job\Redis
{
    use Leased;

    public function __construct(App $app, RedisConnector $redis, Store $store, Job $lease, mixed $connection, mixed $queue)
    {
        parent::__construct($app, $redis, $lease->getRawBody(), $store->token($lease), $connection, $queue);
        $this->store = $store;
        $this->lease = $lease;
    }

    public function attempts(): int
    {
        return $this->lease->attempts();
    }

    /** @param int|float|string|\DateTimeInterface|\DateInterval $delay */
    public function release(mixed $delay = 0): void
    {
        $this->lease->release($delay);
        $this->released = true;
    }
}
