<?php

// With EVENTS set, shows each of the five events, and whether it has the Job object of the one before.
$listener = function ($event) {
    static $last;
    $job = $event->job ?? null;
    echo '> ' . basename(strtr($event::class, '\\', '/')) . ($job && $job === $last ? ' of the same' : '') . "\n";
    $last = $job;
};
$names = getenv('EVENTS') ? ['JobProcessing', 'JobProcessed', 'JobExceptionOccurred', 'JobFailed', 'WorkerStopping'] : [];
return ['listen' => array_fill_keys(array_map(fn ($name) => "think\\queue\\event\\{$name}", $names), [$listener])];
