<?php

namespace Delayer\Bench\Suite;

use Delayer\Bench\Arena;
use Delayer\Bench\Report;

/** Larger bodies, and many topics. */
final class Sizes
{
    public function __construct(private Arena $arena)
    {
    }

    public function run(): void
    {
        Report::table('Jobs a second', 'Delayer', 'Peer', 'Ratio', '');
        $shapes = [
            '4 KiB' => ['bytes' => 4096, 'jobs' => 4000],
            '256 KiB' => ['bytes' => 262_144, 'jobs' => 500, 'batch' => 50],
            '50 topics' => ['topics' => 50, 'jobs' => 5000, 'batch' => 100],
        ];
        $peers = ['push' => 'original', 'pop' => 'original', 'work' => 'BullMQ', 'pushMany' => 'BullMQ', 'workMany' => 'BullMQ'];
        foreach ($shapes as $shape => $terms) {
            foreach ($peers as $task => $peer) {
                $rates = $this->arena->alternate([
                    'ours' => fn () => $this->arena->measure('Delayer', $task, $terms),
                    'theirs' => fn () => $this->arena->measure($peer, $task, $terms),
                ]);
                Report::versus("{$task}, {$shape}", $rates['ours'], $peer, $rates['theirs'], null);
            }
        }
    }
}
