<?php

namespace Delayer\Bench\Suite;

use Delayer\Bench\Arena;
use Delayer\Bench\Report;
use Delayer\Tests\Support\Directory;
use Delayer\Tests\Support\Process;

/** Jobs a second from Go, with 100-byte bodies, and its memory over a million jobs. */
final class Go
{
    private Directory $programs;

    public function __construct(private Arena $arena)
    {
        $this->programs = new Directory();
    }

    public function run(): void
    {
        [$single, $many, $bare] = array_map($this->build(...), ['single', 'many', 'bare']);
        $original = getenv('DELAYER_ORIGINAL_GO') ? getenv('DELAYER_ORIGINAL_GO') . '/single' : null;
        try {
            $asynq = $this->build('asynq');
        } catch (\RuntimeException $error) {
            echo "asynq could not be built: {$error->getMessage()}\n";
            $asynq = null;
        }
        Report::table('Jobs a second, from Go', 'Delayer', 'Peer', 'Ratio', 'Target');
        $this->compare('Push, one goroutine', 'push', 8000, $single, 'original', $original, 0.9);
        $this->compare('Pop, one goroutine', 'pop', 8000, $single, 'original', $original, 2);
        $this->compare("Push, on the caller's Conn", 'pushOnConn', 4000, $single, 'original', $original, null);
        $this->compare("Pop, on the caller's Conn", 'popOnConn', 4000, $single, 'original', $original, null);
        $this->compare('Push, 64 goroutines', 'push', 40_000, $many, 'asynq', $asynq, 4);
        $this->compare('Worker, 64 at once', 'work', 20_000, $many, 'asynq', $asynq, 5);

        Report::table('The limits, from Go', 'Jobs a second', 'Peer', 'Ratio', 'Target');
        $this->compare('A bare script, one goroutine', 'push', 8000, $bare, 'original', $original, null);
        $this->compare('A bare script, two batches of 32', 'pushTogether', 40_000, $bare, 'asynq', $asynq, null);
        $this->placed($single, $original);
        $this->memory($many);
    }

    /** The kernel otherwise chooses, anew for each run, whether a client shares Redis's core. */
    private function placed(string $single, ?string $original): void
    {
        $pin = fn ($pid, $cores) => (new Process(['taskset', '-acp', $cores, $pid]))->finish();
        $redis = $this->arena->redis->info('process_id');
        $all = trim(strrchr((new Process(['taskset', '-cp', getmypid()]))->finish(), ' '));
        $cores = preg_split('/[,-]/', $all);
        $pin($redis, $cores[0]);
        foreach (["on Redis's core" => $cores[0], 'on another core' => end($cores)] as $where => $core) {
            $pin(getmypid(), $core);
            $this->compare("Push, {$where}", 'push', 8000, $single, 'original', $original, null);
            $this->compare("Pop, {$where}", 'pop', 8000, $single, 'original', $original, null);
        }
        array_map(fn ($pid) => $pin($pid, $all), [$redis, getmypid()]);
    }

    private function build(string $name): string
    {
        $program = "{$this->programs->path}/{$name}";
        (new Process(['go', 'build', '-o', $program], dirname(__DIR__) . "/peers/go/{$name}"))->finish(600);
        return $program;
    }

    private function measure(?string $program, string $task, int $jobs): mixed
    {
        if ($program === null) {
            return null;
        }
        $this->arena->redis->run('FLUSHALL');
        $output = (new Process([$program, $task, $this->arena->redis->port, $jobs]))->finish(900);
        return json_decode($output, flags: JSON_THROW_ON_ERROR);
    }

    private function compare(
        string $what,
        string $task,
        int $jobs,
        string $ours,
        string $peer,
        ?string $theirs,
        ?float $target,
    ): void {
        $rates = $this->arena->alternate([
            'ours' => fn () => $this->measure($ours, $task, $jobs),
            'theirs' => fn () => $this->measure($theirs, $task, $jobs),
        ]);
        Report::versus($what, $rates['ours'], $peer, $rates['theirs'], $target);
    }

    private function memory(string $program): void
    {
        $samples = $this->measure($program, 'memory', 1_000_000);
        [$early, $late] = [max(array_slice($samples, 0, 4)), max(array_slice($samples, -4))];
        Report::table('Resident MB, from Go', 'First 200,000 jobs', 'Last 200,000', 'Target');
        $verdict = Report::verdict('within 10%', $late <= 1.1 * $early);
        Report::row('A million pushed and worked', Report::number($early), Report::number($late), $verdict);
    }
}
