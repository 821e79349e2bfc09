<?php

// A php-amqp consumer of the queue `bench`. Arguments: the port, the prefetch, how it calls, and what.

[, $port, $prefetch, $way, $target] = $argv;
$connection = new AMQPConnection(['host' => '127.0.0.1', 'port' => (int) $port]);
$connection->connect();
$channel = new AMQPChannel($connection);
$channel->setPrefetchCount((int) $prefetch);
$queue = new AMQPQueue($channel);
$queue->setName('bench');
$queue->consume(function (AMQPEnvelope $message) use ($queue, $way, $target) {
    static $curl;
    if ($way === 'process') {
        $query = http_build_query(json_decode($message->getBody(), true));
        proc_close(proc_open([PHP_BINARY, $target, 'route', $query], [], $pipes));
    } else {
        // SMC makes a new handle, and so a new connection, for each message.
        $curl = $way === 'kept' && $curl ? $curl : curl_init($target);
        curl_setopt_array($curl, [
            CURLOPT_POSTFIELDS => $message->getBody(),
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_PROXY => '',
            CURLOPT_HTTPHEADER => ['Content-Type: application/json; charset=utf-8'],
        ]);
        curl_exec($curl);
    }
    $queue->ack($message->getDeliveryTag());
});
