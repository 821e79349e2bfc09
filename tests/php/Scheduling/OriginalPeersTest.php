<?php

namespace Delayer\Tests\Scheduling;

use Delayer\Client;
use Delayer\Tests\Support\Original;
use Delayer\Tests\Support\Process;
use Delayer\Tests\Support\RedisServer;
use Delayer\Tests\Support\TestCase;

/** What the real original client and daemon see of each feature. */
final class OriginalPeersTest extends TestCase
{
    private const POP_ALL = 'while ($message = $client->bPop("t", 1)) echo $message->id, " ";';
    private RedisServer $server;
    private Original $original;

    protected function setUp(): void
    {
        $this->server = new RedisServer([], 'secret');
        $this->client = new Client(['port' => $this->server->port, 'password' => 'secret']);
        $this->original = new Original($this->server, $this->peer('DELAYER_ORIGINAL_CLIENT', 'mix/delayer-client'));
        $this->original->startDaemon($this->peer('DELAYER_ORIGINAL_DAEMON', 'the original daemon'));
    }

    public function testJobsWithAKeyOrAPriorityAndRecurringJobsWaitForOurConsumers()
    {
        $this->client->setRecurring('r', 0.1, 't', 'recurs');
        foreach (['now' => 0, 'later' => 0.1] as $when => $delay) {
            $this->client->push(self::message("key {$when}"), $delay, options: ['key' => 'k']);
            $this->client->push(self::message("priority {$when}"), $delay, options: ['priority' => 1]);
        }
        $this->client->push(self::message('plain'), 0.2);
        $this->assertSame('plain ', $this->original->run('echo $client->bPop("t", 60)->id, " ";' . self::POP_ALL));
        $this->client->deleteRecurring('r');
        $ids = array_map(fn () => $this->client->bPop('t', 60)->id, range(1, 4));
        $this->assertSame(['priority now', 'priority later', 'key now', 'key later'], $ids);
        $this->assertStats([]);
    }

    public function testTheOriginalRemovesAndReplacesThem()
    {
        $this->client->pushMany(array_map(self::message(...), ['removed', 'replaced', 'behind']), 0, options: ['key' => 'k']);
        $this->client->push(self::message('delayed'), 0.1, options: ['priority' => 1]);
        $this->original->run('$client->remove("removed"); $client->remove("delayed");
            $client->push(new Delayer\Message(["id" => "replaced", "topic" => "t", "body" => "new"]), 600);');
        $this->assertSame('behind', $this->client->bPop('t', 60)->id);
        $this->assertFalse($this->client->bPop('t', 0.3));
        $this->assertSame([false, false], [$this->client->find('removed'), $this->client->find('delayed')]);
        $this->client->runNow('replaced');
        $this->assertSame('new', $this->original->run('echo $client->bPop("t", 60)->body;'));
    }

    public function testOriginalConsumersTakeOtherJobsOnTimeWhateverTheControls()
    {
        $this->client->pause('t');
        $this->client->setRateLimit('t', 1, 600);
        $this->client->setConcurrency('t', 1);
        $this->client->push(self::message('postponed'), 0);
        $this->client->reschedule('postponed', 600);
        $this->client->push(self::message('hurried'), 600);
        $this->client->runNow('hurried');
        $pushed = microtime(true);
        $this->client->push(self::message('unique'), 0.5, options: ['unique' => 600]);
        $this->client->push(self::message('unique'), 0, options: ['unique' => 600]);
        $this->client->push(self::message('retried'), 0.5, options: ['tries' => 2, 'backoff' => [1]]);
        $code = 'for ($n = 0; $n < 3; $n++) $times[$client->bPop("t", 60)->id] = microtime(true); echo json_encode($times);';
        $times = json_decode($this->original->run($code), true);
        $this->assertEqualsCanonicalizing(['hurried', 'unique', 'retried'], array_keys($times));
        $this->assertGreaterThanOrEqual($pushed + 0.5, min($times['unique'], $times['retried']));
        $this->assertSame([], $this->client->popMany('t', 9));
        $this->assertSame(['delayed' => 1], array_filter($this->client->stats('t')));
    }

    public function testOurConsumersHoldTheOriginalsJobsToTheControls()
    {
        $this->client->pause('t');
        $this->original->run('$client->push(new Delayer\Message(["id" => "old", "topic" => "t", "body" => "x"]), 0);');
        $this->assertFalse($this->client->push(self::message('old'), 0, options: ['unique' => true]));
        Process::eventually('the daemon', fn () => $this->server->run('LLEN', Client::PREFIX_READY_QUEUE . 't'));
        $this->assertSame(['ready', false], [$this->client->find('old')['state'], $this->client->pop('t')]);
        $this->client->resume('t');
        $this->assertSame('x', $this->client->bPop('t', 60)->body);
    }

    protected function tearDown(): void
    {
        unset($this->original, $this->server);
    }
}
