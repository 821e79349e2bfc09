<?php

// Prints the Redis URL of a ThinkPHP app. Once the input ends, works its queue until two jobs are done.
// The argument is `stock`, for think-queue on phpredis, or `delayer`.

require __DIR__ . '/../../../../tests/php/bootstrap.php';

$app = new Delayer\Tests\Support\ThinkApp();
echo "redis://:secret@127.0.0.1:{$app->redis->port}/2\n";
stream_get_contents(STDIN);
$worker = $app->think(['queue:work', '--queue', 'orders', '--sleep', '1'], $argv[1] === 'delayer');
$worker->waitFor('> 订单');
echo $worker->output();
