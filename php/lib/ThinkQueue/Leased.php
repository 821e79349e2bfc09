<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use Delayer\Job;

/**
 * What the Redis and the database job share: their lease is renewed until `fire` returns.
 *
 * @require-extends \think\queue\Job
 */
trait Leased
{
    private Store $store;
    private Job $lease;

    public function fire(): void
    {
        try {
            parent::fire();
        } finally {
            // A job that neither deleted nor released itself comes back after retry_after.
            $this->store->stopRenewing($this->lease);
        }
    }

    public function delete(): void
    {
        $this->deleted = true;
        $this->lease->delete();
    }
}
