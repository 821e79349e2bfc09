<?php

// Subclasses, clones, cycles and exceptions, for Valgrind to watch.

$subclass = new class (['port' => $port, 'extra' => 'x']) extends Delayer\Client {
    public $first = [1];
    public $second;

    public function __get($name)
    {
        return $this->$name;
    }
};
$subclass->second = $subclass;
$copy = clone $subclass;
$message = new class (['id' => 1, 'topic' => 't', 'body' => '{"a":1}', 'more' => 1]) extends Delayer\Message {
    protected $own = 'x';
};
$copy->pushMany([$message, new Delayer\Message(['id' => 2, 'topic' => 't', 'body' => str_repeat('x', 50000)])], 0);
unset($subclass, $copy);
gc_collect_cycles();

$job = unserialize(serialize($client))->reserve('t');
$job->payload('a');
$job->bury(new class ('mine') extends Delayer\ConnectionException {
});
$client->deadLetters('t');
$client->bPop('t', 1);
try {
    $client->push($message, new stdClass());
} catch (Delayer\Exception $error) {
    $client->later(new DateInterval('PT1M'), new app\job\Command(true));
}
$options = ['tries' => 2, 'backoff' => 0, 'timeout' => 60, 'stop_when_empty' => true, 'on_error' => fn () => null];
(new Delayer\Worker($client, $options))->run('classes');
$client->pushMany([[$message, ['backoff' => [new DateInterval('PT1S')], 'key' => 1]]], 60);
$client->find(1);
$client->setRecurring('r', '@daily', 't', 'x', ['timezone' => new DateTimeZone('Asia/Shanghai')]);
$client->recurring();
$testing = new Delayer\Testing($client);
$testing->pushed('t');
$testing->advance('t');
$testing->run('t', fn ($job) => $job->options());
echo 'done';
