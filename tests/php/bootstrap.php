<?php

spl_autoload_register(function ($class) {
    $file = __DIR__ . '/' . strtr(substr($class, strlen('Delayer\\Tests\\')), '\\', '/') . '.php';
    if (str_starts_with($class, 'Delayer\\Tests\\') && is_file($file)) {
        require $file;
    }
});
