<?php

namespace Delayer\Tests;

use Delayer\Tests\Support\Php;

final class StubTest extends \PHPUnit\Framework\TestCase
{
    public function testTheStubDeclaresWhatTheExtensionDoes()
    {
        $root = dirname(__DIR__, 2);
        $embedded = array_map(fn ($file) => 'Delayer\\' . basename($file, '.php'), glob("{$root}/php/lib/*.php"));
        $classes = [...preg_grep('/^Delayer.(?!Internal)/', (new \ReflectionExtension('delayer'))->getClassNames()), ...$embedded];
        sort($classes);
        $describe = __DIR__ . '/scripts/describe-classes.php';
        $real = Php::start([$describe, ...$classes])->finish();
        $stub = Php::start(['-r', "class RedisException extends Exception {} require '{$root}/stubs/delayer.stub.php';
            \$argv = preg_grep('/^Delayer/', [...get_declared_classes(), ...get_declared_interfaces()]);
            sort(\$argv); array_unshift(\$argv, '--documented'); require '{$describe}';"], [])->finish();
        $this->assertStringContainsString('public bPop($topic, $timeout)', $real);
        $this->assertSame($real, $stub);
    }

    public function testPhpDescribesTheExtension()
    {
        $output = Php::start(['--ri', 'delayer'])->finish();
        $this->assertStringContainsString('Version => ' . phpversion('delayer'), $output);
    }
}
