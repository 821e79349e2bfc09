<?php

namespace Delayer\Bench\Suite;

use Delayer\Bench\Arena;
use Delayer\Bench\Report;

/** Plain jobs, beside the earlier `delayer.so` that DELAYER_EARLIER names. */
final class Earlier
{
    public function __construct(private Arena $arena)
    {
    }

    public function run(): void
    {
        Report::table('Plain jobs a second', 'Delayer', 'Peer', 'Ratio', 'Target');
        [$single, $batches] = [['jobs' => 5000], ['jobs' => 25_000]];
        $rows = [
            'push' => ['push', $single + ['delay' => 60]],
            'pop' => ['pop', $single],
            'Worker' => ['work', $single],
            'Worker, 50 topics' => ['work', $single + ['topics' => 50]],
            'reserve, then delete' => ['reserve', $single],
            'pushMany' => ['pushMany', $batches + ['delay' => 60]],
            'pushMany, 50 topics' => ['pushMany', $batches + ['topics' => 50]],
            'reserveMany and deleteMany' => ['workMany', $batches],
            'the same, of delayed jobs' => ['workMany', $batches + ['delay' => 0.01]],
        ];
        foreach ($rows as $what => [$task, $terms]) {
            $measure = fn ($contender) => fn () => $this->arena->measure($contender, $task, $terms);
            $rates = $this->arena->alternate(['ours' => $measure('Delayer'), 'earlier' => $measure('earlier')]);
            Report::versus($what, $rates['ours'], 'earlier', $rates['earlier'], 0.95);
        }
    }
}
