<?php

// The demo shop's work: it takes a moment, and some of it fails.

return function (string $body, array $job): void {
    usleep(random_int(20_000, 160_000));
    $order = json_decode($body, true)['order_id'] ?? 1;
    if ($job['queue'] === 'payment_callback' && ($order % 97 === 0 || random_int(1, 12) === 1)) {
        throw new RuntimeException('the merchant answered 502 Bad Gateway');
    }
    if ($job['queue'] === 'send_email' && $order % 89 === 0) {
        throw new RuntimeException('SMTP 550: no such mailbox');
    }
};
