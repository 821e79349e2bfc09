<?php

// What the type checker needs to know of classes that only apps install.

namespace think\queue;

abstract class Job
{
    protected string $queue = '';
    protected string $connection = '';

    /** @return void */
    public function delete() {}

    /**
     * @param int|float|string|\DateTimeInterface|\DateInterval $delay
     * @return void
     */
    public function release(mixed $delay = 0) {}

    /** @return void */
    public function markAsFailed() {}
}
