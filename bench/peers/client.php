<?php

// Gives a function that connects Delayer's client or, where the extension is not loaded, the original.

use Delayer\Client;

if (extension_loaded('delayer')) {
    return fn ($terms) => new Client(['url' => $terms->url ?? null, 'port' => $terms->port, 'busy_wait' => $terms->busy_wait ?? true]);
}

error_reporting(E_ALL & ~E_DEPRECATED);
require $_SERVER['DELAYER_ORIGINAL_CLIENT'] . '/src/Client.php';
require $_SERVER['DELAYER_ORIGINAL_CLIENT'] . '/src/Message.php';

// The original's constructor fails on a Redis with no password.
return fn ($terms) => new class (['port' => $terms->port]) extends Client {
    protected function connect()
    {
        $this->_driver->connect($this->host, $this->port);
    }

    public function promote(string $id, string $topic)
    {
        $this->_driver->zRem(self::KEY_JOB_POOL, $id);
        $this->_driver->lPush(self::PREFIX_READY_QUEUE . $topic, $id);
    }
};
