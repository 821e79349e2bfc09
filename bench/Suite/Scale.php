<?php

namespace Delayer\Bench\Suite;

use Delayer\Bench\Arena;
use Delayer\Bench\Report;
use Delayer\Message;
use Delayer\Tests\Support\Process;

/** Memory, a million jobs, and many idle consumers. */
final class Scale
{
    private const MILLION = 1_000_000;

    public function __construct(private Arena $arena)
    {
    }

    public function run(): void
    {
        Report::table('Scale', 'Measured', 'Target');
        $this->memory();
        $this->stored();
        $this->burst();
        $this->idle();
    }

    private function memory(): void
    {
        $bytes = function (string $contender): ?float {
            $this->arena->measure($contender, 'push', ['delay' => 600]);
            $before = $this->arena->redis->info('used_memory');
            $rate = $this->arena->measure($contender, 'push', ['jobs' => 30_000, 'delay' => 600]);
            return $rate ? ($this->arena->redis->info('used_memory') - $before) / 30_000 : null;
        };
        [$ours, $original, $bull] = array_map($bytes, ['Delayer', 'original', 'BullMQ']);
        $show = fn ($value) => $value ? Report::number($value) : 'ABSENT';
        $verdict = $original ? Report::verdict('within 5% of the original', $ours <= $original * 1.05) : '';
        Report::row('Redis bytes a job', "{$show($ours)}; original {$show($original)}; BullMQ {$show($bull)}", $verdict);
    }

    private function stored(): void
    {
        $arenas = [1000 => $this->arena, self::MILLION => new Arena()];
        foreach (['push' => ['delay' => 60], 'pop' => ['delay' => 0.01]] as $task => $terms) {
            $measurements = [];
            foreach ($arenas as $stored => $arena) {
                $arena->measure('Delayer', 'pushMany', ['jobs' => $stored, 'delay' => 86_400]);
                $measurements[$stored] = fn () => (float) $arena->start('Delayer', $task, $terms + ['jobs' => 4000])->finish();
            }
            $rates = $this->arena->alternate($measurements);
            $share = Report::median(array_map(fn ($few, $many) => 100 * $many / $few, $rates[1000], $rates[self::MILLION]));
            $measured = sprintf('%.0f%% of its rate with a thousand', $share);
            Report::row("{$task} with a million stored", $measured, Report::verdict('80%', $share >= 80));
        }
    }

    private function burst(): void
    {
        $redis = $this->arena->redis;
        $this->arena->loadBurst('t0', self::MILLION);
        $redis->run('CONFIG', 'SET', 'slowlog-log-slower-than', 200);
        $redis->run('CONFIG', 'SET', 'slowlog-max-len', 100_000);
        $redis->run('SLOWLOG', 'RESET');
        $result = json_decode($this->arena->start('Delayer', 'drain', ['jobs' => self::MILLION])->finish(900));
        $scripts = array_filter($redis->run('SLOWLOG', 'GET', 100_000), fn ($entry) => $entry[3][0] === 'EVALSHA');
        $times = array_map(fn ($entry) => $entry[2] / 1000, $scripts);
        $redis->run('CONFIG', 'SET', 'slowlog-log-slower-than', -1);

        $measured = sprintf('each delivered once in %.1f s; the consumer grew by %d KiB', $result->seconds, $result->growth / 1024);
        Report::row('A million due at once', $measured, Report::verdict('flat memory', $result->growth < 2 << 20));
        $p99 = Report::percentile($times, 99);
        $measured = sprintf('median %.1f ms, p99 %.1f ms, longest %.1f ms', Report::median($times), $p99, max($times));
        Report::row('Its scripts', $measured, Report::verdict('p99 within 5 ms', $p99 <= 5));
    }

    private function idle(): void
    {
        $redis = $this->arena->redis;
        $redis->run('FLUSHALL');
        $consumers = array_map(fn ($n) => $this->arena->start('Delayer', 'rest', ['topics' => $n % 50]), range(0, 199));
        Process::eventually('200 consumers', fn () => $redis->info('blocked_clients') >= 200);
        sleep(2);
        $before = $redis->info('total_commands_processed');
        sleep(20);
        $rate = ($redis->info('total_commands_processed') - $before) / 20;
        $measured = Report::number($rate) . ' commands a second, those in scripts included';
        Report::row('200 idle consumers on 50 topics', $measured, Report::verdict('1,000', $rate <= 1000));

        $redis->run('CONFIG', 'RESETSTAT');
        $this->arena->client()->push(new Message(['id' => 1, 'topic' => 't7', 'body' => 'x']), 0.05);
        Process::eventually('the job', fn () => array_filter($consumers, fn ($consumer) => !$consumer->isRunning()));
        preg_match('/cmdstat_evalsha:calls=(\d+)/', $redis->run('INFO', 'commandstats'), $scripts);
        Report::row('One due job among them', "{$scripts[1]} script calls", Report::verdict('not all woken', $scripts[1] < 20));
    }
}
