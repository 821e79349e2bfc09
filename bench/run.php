<?php

// The benchmark. Arguments name the suites to run; with none, all run. docs/performance.md has the method.

require dirname(__DIR__) . '/tests/php/bootstrap.php';
spl_autoload_register(function ($class) {
    if (str_starts_with($class, 'Delayer\\Bench\\')) {
        require __DIR__ . '/' . strtr(substr($class, strlen('Delayer\\Bench\\')), '\\', '/') . '.php';
    }
});

$suites = array_map(fn ($file) => strtolower(basename($file, '.php')), glob(__DIR__ . '/Suite/*.php'));
foreach (array_slice($argv, 1) ?: $suites as $name) {
    in_array($name, $suites) || exit("The suites are: " . implode(', ', $suites) . "\n");
    $class = 'Delayer\\Bench\\Suite\\' . ucfirst($name);
    (new $class(new Delayer\Bench\Arena()))->run();
}
