<?php

declare(strict_types=1);

namespace Delayer\Internal;

use Delayer\InvalidArgumentException;
use Delayer\Job;

/** Runs a job that is a serialized object with `handle()`. */
final class ObjectJob
{
    /** @param array{command: string} $data */
    public function call(Job $job, array $data): void
    {
        $handle = [unserialize($data['command']), 'handle'];
        if (!is_callable($handle)) {
            throw new InvalidArgumentException('the job object has no handle(), or its class is missing');
        }
        $handle();
        $job->delete();
    }

    /** @param array{command: string} $data */
    public function failed(array $data, mixed $error): void
    {
        $failed = [unserialize($data['command']), 'failed'];
        if (is_callable($failed)) {
            $failed($error);
        }
    }
}
