<?php

declare(strict_types=1);

use Delayer\Client;
use Delayer\Message;

$client = new Client(['url' => getenv('DELAYER_URL')]);

$due = microtime(true) + 2;
foreach ([1001, 1002] as $order) {
    $client->push(new Message(['id' => "order-{$order}", 'topic' => 'close_order', 'body' => "{$order}"]), 2);
    echo "Order {$order} closes in 2 seconds unless it is paid.\n";
}

if ($client->remove('order-1002')) {
    echo "Order 1002 was paid, and its job is cancelled.\n";
}

$job = $client->reserve('close_order', wait: 10);
if ($job === false) {
    throw new RuntimeException('no job came');
}
printf("Closing order %s, %.2f ms after it was due.\n", $job->getRawBody(), (microtime(true) - $due) * 1000);
$job->delete();
