<?php

$client = new Delayer\Client(['url' => getenv('DELAYER_URL')]);
$client->push(new Delayer\Message(['id' => 'order-1001', 'topic' => 'close_order', 'body' => '1001']), 0.05);
(new Delayer\Worker($client, ['max_jobs' => 1]))->run('close_order', fn ($job) => print("closed {$job->getRawBody()}"));
