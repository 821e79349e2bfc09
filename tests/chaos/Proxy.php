<?php

namespace Delayer\Chaos;

use Delayer\Tests\Support\Process;

/** One actor's way to one server. See go/proxy.go. */
final class Proxy
{
    public readonly int $port;
    private Process $process;

    public function __construct(Stage $stage, public readonly string $target)
    {
        $this->port = Process::freePort();
        $this->process = new Process([$stage->program, 'proxy', $this->port, $stage->addressFile($target)]);
        $this->process->waitFor('listening');
    }

    public function cut(): void
    {
        $this->process->signal(SIGUSR1);
        Schedule::sleep(0.05);
    }

    public function stall(float $seconds, ?callable $atTheEnd = null): void
    {
        $this->process->signal(SIGSTOP);
        Schedule::sleep($seconds);
        $atTheEnd && $atTheEnd();
        $this->process->signal(SIGCONT);
    }
}
