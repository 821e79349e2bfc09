<?php

require_once dirname(__DIR__) . '/php/bootstrap.php';

spl_autoload_register(function ($class) {
    $namespace = 'Delayer\\Chaos\\';
    if (str_starts_with($class, $namespace)) {
        require __DIR__ . '/' . strtr(substr($class, strlen($namespace)), '\\', '/') . '.php';
    }
});
