<?php

namespace Delayer\Bench\Suite;

use Delayer\Bench\Arena;
use Delayer\Bench\Report;

/** Jobs a second from PHP, with 100-byte bodies. */
final class Throughput
{
    public function __construct(private Arena $arena)
    {
    }

    public function run(): void
    {
        Report::table('Jobs a second', 'Delayer', 'Peer', 'Ratio', 'Target', 'Of the round-trip limit');
        $single = ['jobs' => 8000];
        $this->compare('push', 'push', $single + ['delay' => 60], ['original' => 3.5, 'BullMQ' => 2]);
        $this->compare('pop', 'pop', $single, ['original' => 2.5]);
        $this->compare('Worker, one at a time', 'work', $single, ['BullMQ' => 2]);
        $this->compare('reserve, then delete', 'reserve', $single, ['BullMQ' => null]);
        $batches = ['jobs' => 50_000];
        $this->compare('pushMany, 500', 'pushMany', $batches + ['delay' => 60], ['BullMQ' => 5]);
        $this->compare('reserveMany and deleteMany, 500', 'workMany', $batches, ['BullMQ' => 5]);
        $this->compare('the same, of delayed jobs', 'workMany', $batches + ['delay' => 0.01], ['BullMQ' => null]);
        $sleeping = $single + ['busy_wait' => false];
        $this->compare('push, `busy_wait` off', 'push', $sleeping + ['delay' => 60], ['original' => null]);
        $this->compare('pop, `busy_wait` off', 'pop', $sleeping, ['original' => null]);
    }

    private function compare(string $what, string $task, array $terms, array $targets): void
    {
        $measurements = ['ping' => fn () => $this->arena->measure('Delayer', 'ping', ['jobs' => 4000])];
        foreach (['Delayer', ...array_keys($targets)] as $contender) {
            $measurements[$contender] = fn () => $this->arena->measure($contender, $task, $terms);
        }
        $rates = $this->arena->alternate($measurements);
        $share = sprintf('%.0f%%', 100 * Report::median($rates['Delayer']) / Report::median($rates['ping']));
        foreach ($targets as $peer => $target) {
            Report::versus($what, $rates['Delayer'], $peer, $rates[$peer], $target, str_contains($task, 'Many') ? '' : $share);
        }
    }
}
