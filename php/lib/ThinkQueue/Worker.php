<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

/** think-queue's worker, which sleeps only until a job is due. Everything else is the stock worker's. */
class Worker extends \think\queue\Worker
{
    private RedisConnector|DatabaseConnector|null $idleOn = null;

    /** @var list<string> */
    private array $queues = [];
    private ?string $lastError = null;

    public function sleep(mixed $seconds): void
    {
        [$connector, $this->idleOn] = [$this->idleOn, null];
        if ($connector === null) {
            parent::sleep($this->lastError === null ? $seconds : 1);
            return;
        }
        try {
            // A second at a time: a signal that is handled just before a wait, or during its SQL, does not end it.
            for ($left = (float) $seconds; $left > 0 && !$this->shouldQuit; $left--) {
                $started = (float) hrtime(true);
                $connector->waitFor($this->queues, min($left, 1.0));
                if ((float) hrtime(true) - $started < 1e9) {
                    return;
                }
            }
        } catch (\Throwable $error) {
            $this->reportOnce($error);
            parent::sleep(1);
        }
    }

    protected function getNextJob(mixed $connector, mixed $queue): mixed
    {
        $this->idleOn = null;
        if (!$connector instanceof RedisConnector && !$connector instanceof DatabaseConnector) {
            return parent::getNextJob($connector, $queue);
        }
        $this->queues = explode(',', (string) $queue);
        try {
            $job = null;
            foreach ($this->queues as $name) {
                // block_for would keep it from the other queues.
                $job ??= $connector instanceof RedisConnector ? $connector->popWithin($name, 0) : $connector->pop($name);
            }
        } catch (\Throwable $error) {
            $this->reportOnce($error);
            return null;
        }
        [$this->idleOn, $this->lastError] = [$job === null ? $connector : null, null];
        return $job;
    }

    private function reportOnce(\Throwable $error): void
    {
        if ($error->getMessage() !== $this->lastError) {
            $this->lastError = $error->getMessage();
            $this->handle->report($error);
        }
    }
}
