<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use Delayer\Job;
use Delayer\JobRejectedException;

/**
 * What the Redis and the database connector share.
 *
 * @require-extends \think\queue\Connector
 */
trait Connection
{
    private Store $store;

    public function size(mixed $queue = null): int
    {
        $counts = $this->store->stats($this->name($queue));
        return $counts['delayed'] + $counts['ready'] + $counts['reserved'];
    }

    /** Cancels a waiting job by the id that `push` or `later` returned. False when there is none. */
    public function cancel(string|int $id, string|int|null $queue = null): bool
    {
        return $this->store->remove($this->name($queue), $id);
    }

    /** @return array{delayed: int, ready: int, reserved: int, dead: int, expired: int} */
    public function stats(string|int|null $queue = null): array
    {
        return $this->store->stats($this->name($queue));
    }

    /** @return list<array<string, mixed>> payloads that could not run, each with its error */
    public function deadLetters(string|int|null $queue = null, int $max = 100, int $offset = 0): array
    {
        return $this->store->deadLetters($this->name($queue), $max, $offset);
    }

    /** @param string|list<string> $keys */
    public function retryDead(string|array $keys, string|int|null $queue = null): int
    {
        return $this->store->retryDead($this->name($queue), $keys);
    }

    /** @param string|list<string> $keys */
    public function deleteDead(string|array $keys, string|int|null $queue = null): int
    {
        return $this->store->deleteDead($this->name($queue), $keys);
    }

    /**
     * Returns when a job may be due, on a signal, or after `$seconds`.
     *
     * @param list<string> $queues
     */
    public function waitFor(array $queues, float $seconds): void
    {
        $this->store->wait(array_map($this->name(...), $queues), $seconds);
    }

    /** As the stock method, except that 1.0 stays a float. */
    protected function createPayload(mixed $job, mixed $data = ''): string
    {
        // `json_decode` takes one level less than `json_encode` does.
        $payload = json_encode($this->createPayloadArray($job, $data), JSON_PRESERVE_ZERO_FRACTION, 511);
        if ($payload === false) {
            throw new \InvalidArgumentException('Unable to create payload: ' . json_last_error_msg());
        }
        return $payload;
    }

    /** @return list<string> */
    private function createPayloads(mixed $jobs, mixed $data): array
    {
        return array_values(array_map(fn (mixed $job): string => $this->createPayload($job, $data), (array) $jobs));
    }

    /** The next job that can run. One that cannot is kept as a dead letter, and reported. */
    private function reserve(mixed $queue, float $wait = 0): ?Job
    {
        while (($job = $this->store->reserve($this->name($queue), $wait)) !== null) {
            $fault = $this->store->fault($job);
            if ($fault === null) {
                return $job;
            }
            $job->bury($fault);
            $error = new JobRejectedException("A job of the queue {$job->getQueue()} is kept as a dead letter: {$fault}");
            $this->app->make(\think\exception\Handle::class)->report($error);
        }
        return null;
    }

    private function name(mixed $queue): string
    {
        return (string) ($queue ?: $this->default);
    }
}
