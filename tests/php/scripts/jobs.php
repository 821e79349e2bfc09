<?php

// phpcs:disable PSR1.Classes.ClassDeclaration.MultipleClasses

namespace app\job;

class CheckOrder
{
    public function fire(\think\queue\Job $job, $data)
    {
        if ($job->attempts() > 12) {
            echo "paid {$data['oid']}\n";
            $job->delete();
        } else {
            $job->release(0);
        }
    }
}

class Failing
{
    public function fire(\think\queue\Job $job, int $data)
    {
        throw new \RuntimeException("attempt {$job->attempts()}");
    }

    public function failed($data)
    {
        echo "failed {$data}\n";
    }
}

class Forgetful
{
    public function fire($job, $data)
    {
        echo 'ran ';
    }
}

class Native
{
    public function fire(?\Delayer\Job $job, $data)
    {
        echo $job->delete() ? "native\n" : '';
    }
}

class Magic
{
    public function __construct(private $data)
    {
    }

    public function __call($method, $arguments)
    {
        echo "{$method} {$this->data}\n";
        $arguments[0]->delete();
    }
}

class Fatal
{
    public function fire(\Delayer\Job $job, $data)
    {
        match ($data) {
            'exit' => exit(3),
            'memory' => str_repeat('x', 1 << 30),
            'compile' => eval('class stdClass {}'),
        };
    }

    public function failed($data, \Throwable $error)
    {
        echo "failed: {$error->getMessage()}\n";
    }
}

class Command
{
    public $tries = 2;

    public function __construct(private bool $works)
    {
    }

    public function handle()
    {
        echo $this->works ? "handled\n" : throw new \Exception('no');
    }

    public function failed()
    {
        echo "command failed\n";
    }
}
