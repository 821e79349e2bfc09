<?php

// A PHP that is newer than PHPUnit deprecates some of PHPUnit's code as it compiles it. Loading only that code quietly
// leaves every other deprecation to fail a test.

spl_autoload_register(function ($class) {
    if (preg_match('/^(PHPUnit|SebastianBergmann|PharIo|DeepCopy|Doctrine|PhpParser)\\\\/', $class)) {
        $level = error_reporting(error_reporting() & ~E_DEPRECATED);
        foreach (array_slice(spl_autoload_functions(), 1) as $load) {
            class_exists($class, false) || interface_exists($class, false) || $load($class);
        }
        error_reporting($level);
    }
});
