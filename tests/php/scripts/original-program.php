<?php

// Uses the client as programs for mix/delayer-client do. Arguments: Redis's port, a closed port,
// and the original's folder when that is to be used.

use Delayer\Client;
use Delayer\Message;

[, $port, $closedPort, $original] = $argv;
if ($original) {
    require "{$original}/src/Client.php";
    require "{$original}/src/Message.php";
}

$message = new Message(['id' => 7, 'topic' => 't', 'body' => 'text', 'extra' => [1]]);
echo json_encode($message), "\n", serialize(unserialize(serialize($message))), "\n";
$copy = clone $message;
$copy->id = null;
$blankExtra = new Message(['id' => 1, 'topic' => 't', 'body' => 'x', 'note' => '']);
echo json_encode([$message->validate(), $copy->validate(), $blankExtra->validate(), $message->id]), "\n";

$config = ['host' => '127.0.0.1', 'port' => $port, 'database' => '0', 'password' => 'secret', 'prefix' => 'shop'];
$client = new class ($config) extends Client {
    public $pushes = 0;
    public $url = 'https://shop.example/callback';

    public function push(Message $message, $delayTime, $readyMaxLifetime = 604800)
    {
        $this->pushes++;
        return parent::push($message, $delayTime, $readyMaxLifetime);
    }

    public function later(int $minutes): string
    {
        return 'mine';
    }
};
$keys = [Client::KEY_JOB_POOL, Client::PREFIX_JOB_BUCKET, Client::PREFIX_READY_QUEUE];
echo json_encode([...$keys, $client->prefix, $client->password]), "\n";

$plain = new Client($config);
$results = [$client->push($message, '600'), $client->push($message, 600, '60')];
$results[] = $plain->push(new Message(['id' => 'x', 'topic' => 't', 'body' => 1]), 600);
echo json_encode([...$results, $plain->remove('x'), $plain->remove('x'), $client->pushes]), "\n";
try {
    $plain->push($copy, 1);
} catch (InvalidArgumentException $error) {
    echo "refused\n";
}

// The daemon's part.
$move = "EVAL \"redis.call('ZREM', '{$keys[0]}', 7) redis.call('LPUSH', '{$keys[2]}t', 7)\" 0";
fwrite($daemon = fsockopen('127.0.0.1', $port), "AUTH secret\r\n{$move}\r\n");
echo json_encode($client->bPop('t', 0)), "\n", json_encode([$client->pop('t'), $client->later(5)]), "\n";

try {
    new Client(['port' => $closedPort]);
} catch (RedisException $error) {
    echo "unreachable\n";
}
