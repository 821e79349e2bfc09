<?php

namespace Delayer\Tests\Support;

/** The original daemon and client, on a Redis whose password is 'secret': the client needs one. */
final class Original
{
    private Directory $directory;
    private Process $daemon;

    public function __construct(private RedisServer $redis, private string $clientSource)
    {
    }

    public function startDaemon(string $program): void
    {
        $this->directory = new Directory();
        $config = $this->directory->write('delayer.conf', "[delayer]\ntimer_interval = 100\naccess_log = a.log\n"
            . "error_log = e.log\n[redis]\nhost = 127.0.0.1\nport = {$this->redis->port}\ndatabase = 0\npassword = secret\n");
        $this->daemon = new Process([$program, '-c', $config], $this->directory->path);
    }

    /** Runs code in which `$client` is an original client, and returns its output. */
    public function run(string $code): string
    {
        return Php::start(['-r', "require '{$this->clientSource}/src/Client.php';
            require '{$this->clientSource}/src/Message.php';
            \$client = new Delayer\\Client(['port' => {$this->redis->port}, 'password' => 'secret']); {$code}"], ['redis'])->finish();
    }
}
