<?php

namespace Delayer\Tests\Scheduling;

use Delayer\Testing;
use Delayer\Tests\Support\TestCase;

final class TestingTest extends TestCase
{
    private Testing $testing;

    protected function setUp(): void
    {
        parent::setUp();
        $this->testing = new Testing($this->client);
    }

    public function testItShowsWhatWasPushedAndMakesItDueInOrder()
    {
        $this->client->push(self::message('last'), 7200);
        $this->client->push(self::message('second'), 1800, options: ['key' => 'k']);
        $this->client->push(self::message('third'), 3600, options: ['tries' => 2]);
        $this->client->push(self::message('first'), 0);
        $this->client->push(self::message('elsewhere', 'x', 'other'), 60);
        $pushed = fn () => array_map(fn ($job) => [$job['id'], $job['state'], round($job['delay'], -2)], $this->testing->pushed('t'));
        $this->assertEquals(
            [['first', 'ready', 0], ['second', 'delayed', 1800], ['third', 'delayed', 3600], ['last', 'delayed', 7200]],
            $pushed()
        );
        $this->assertSame([[], ['key' => 'k'], ['tries' => 2], []], array_column($this->testing->pushed('t'), 'options'));
        $this->assertSame([0, 2], [$this->testing->advance('t', '600'), $this->testing->advance('t', new \DateInterval('PT50M'))]);
        $this->assertEquals([['ready', 'ready', 'ready', 'delayed'], 3600], [array_column($pushed(), 1), $pushed()[3][2]]);

        $this->assertSame(1, $this->testing->advance('t'));
        $this->assertSame(4, $this->testing->run('t', function ($job) use (&$ran) {
            $ran[] = $job->getJobId();
        }));
        $this->assertSame(['first', 'second', 'third', 'last'], $ran);
        $this->assertStats([]);
        $this->assertStats(['delayed' => 1], 'other');
    }

    public function testRunThrowsWhatAHandlerThrowsOnceTheFailureIsRecorded()
    {
        $this->client->pushMany([self::message('a'), self::message('b')], 0);
        $handler = fn () => throw new \LogicException('wrong');
        $this->assertThrows(\LogicException::class, 'wrong', fn () => $this->testing->run('t', $handler));
        $this->assertStats(['delayed' => 1, 'ready' => 1]);
        $this->assertStringContainsString('wrong', $this->client->find('a')['error']);
    }

    public function testRunWithoutAHandlerRunsJobClasses()
    {
        $output = $this->spawn('class Greet { function fire($job, $name) { echo "hello {$name} "; $job->delete(); } }
            $client->later(600, Greet::class, "Ada");
            $testing = new Delayer\Testing($client);
            echo $testing->run("default"), $testing->advance("default"), $testing->run("default");')->finish();
        $this->assertSame('01hello Ada 1', $output);
    }

    public function testClearLeavesNothingOfOneTopic()
    {
        $this->client->pushMany([self::message('dead'), self::message('held')], 0, options: ['key' => 'k']);
        $this->client->reserve('t')->bury();
        $held = $this->client->reserve('t');
        $this->client->pushMany([self::message('ready'), [self::message('behind'), ['key' => 'k']]], 0);
        $this->client->pushMany([self::message('delayed'), self::message('kept', 'x', 'other')], 60, options: ['unique' => 600]);
        $this->client->pause('t');
        $this->client->setRateLimit('t', 1);
        $this->client->setRecurring('gone', 60, 't', 'x');
        $this->client->setRecurring('kept', 60, 'other', 'x');

        $this->assertSame(5, $this->testing->clear('t'));
        $this->assertStats([]);
        $this->assertStats(['delayed' => 1], 'other');
        $this->assertSame([[], ['kept']], [array_filter($this->client->controls('t')), array_column($this->client->recurring(), 'name')]);
        $this->assertFalse($held->delete());
        $this->assertTrue($this->client->push(self::message('delayed'), 0, options: ['unique' => 600, 'key' => 'k']));
        $this->assertSame('delayed', $this->client->pop('t')->id);
    }
}
