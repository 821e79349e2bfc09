<?php

namespace Delayer\Chaos;

use think\facade\Queue;
use think\queue\Job;

/** Both ends of a think-queue connection, whose name is its lane's. */
final class ThinkJob
{
    public static function produce(string $lane): void
    {
        $producer = new Producer(binary: false);
        $producer->run(function () use ($producer, $lane) {
            $delay = Producer::pick([0, 0, 0.7, 2]);
            $push = fn ($bodies) => Queue::connection($lane)->later($delay, self::class, current($bodies));
            $producer->send($lane, 1, $delay, ['polls', 'slow'], $push);
        });
    }

    public function fire(Job $job, string $body): void
    {
        $task = new Task($body, $job->attempts());
        try {
            $task->outcome === 'done' ? $job->delete() : $job->release(Task::PAUSE);
        } catch (\Throwable $error) {
            $task->settled('threw');
            throw $error;
        }
    }
}
