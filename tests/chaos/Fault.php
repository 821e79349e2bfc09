<?php

namespace Delayer\Chaos;

/** Something that happened to actors, and what it may cost the jobs that they held. */
final class Fault
{
    /** No job may run twice for it: a flush of scripts. */
    public const HARMLESS = 'harmless';
    /** Connections broke. A broker then delivers again what was unacknowledged; Redis does not. */
    public const BREAKS = 'breaks';
    /** As BREAKS, and nothing got through for as long as it lasted. A lease may lapse if that is long. */
    public const BLOCKS = 'blocks';
    /** The actor was asked to end, and gives up on what it cannot settle at once. */
    public const STOPS = 'stops';
    public const KILLS = 'kills';
    /** A replica took over without the primary's last writes. */
    public const REWINDS = 'rewinds';

    public float $from;
    public float $to = INF;

    /**
     * @param string|null $actor Null for all.
     * @param string|null $server `redis`, `broker` or `database`, where only the use of that one is hit.
     */
    public function __construct(public string $name, public string $effect, public ?string $actor, public ?string $server)
    {
        $this->from = microtime(true);
    }

    public function __toString(): string
    {
        return sprintf('%.3f %.3f %s %s %s', $this->from, $this->to, $this->name, $this->actor ?? '-', $this->server ?? '-');
    }
}
