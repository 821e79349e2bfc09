<?php

namespace Delayer\Tests\Scheduling;

use Delayer\InvalidArgumentException;
use Delayer\Testing;
use Delayer\Tests\Support\Process;
use Delayer\Tests\Support\TestCase;

/** The options of push, pushMany and later. */
final class OptionsTest extends TestCase
{
    public function testAUniquePushIsIgnoredWhileItsJobWaitsOrRuns()
    {
        $push = fn ($body, $unique = true) => $this->client->push(self::message('a', $body), 60, 0, ['unique' => $unique]);
        $this->assertSame([true, false], [$push('first'), $push('second')]);
        $this->client->runNow('a');
        $this->assertFalse($push('third'));
        $job = $this->client->reserve('t');
        $this->assertSame(['first', false], [$job->getRawBody(), $push('fourth')]);
        $job->delete();
        $this->assertTrue($push('fifth'));
        $push('sixth', false);
        $this->assertSame('sixth', $this->client->find('a')['body']);
    }

    public function testAWindowOutlastsItsJobUntilItEndsOrTheIdIsRemoved()
    {
        $push = fn ($id, $window) => $this->client->push(self::message($id), 0, 0, ['unique' => $window]);
        foreach ([600, '600', 600.5, new \DateInterval('PT10M')] as $id => $window) {
            $this->assertTrue($push($id, $window));
            $this->client->pop('t');
            $this->assertFalse($push($id, $window));
        }
        $this->client->remove(0);
        $this->assertTrue($push(0, 600));

        $started = microtime(true);
        $push('short', 0.2);
        $this->client->popMany('t', 9);
        Process::eventually('the end of the window', fn () => $push('short', 0.2));
        $this->assertGreaterThanOrEqual(0.199, microtime(true) - $started);
    }

    public function testHigherPrioritiesGoFirstAndEqualOnesInOrder()
    {
        foreach (['low' => -1, 'plain' => null, 'high' => '5', 'zero' => 0, 'top' => 32767, 'high too' => 5.0] as $id => $priority) {
            $this->client->push(self::message($id), 0, options: ['priority' => $priority]);
        }
        $this->assertSame(['top', 'high', 'high too', 'plain', 'zero', 'low'], array_column($this->client->popMany('t', 9), 'id'));
    }

    public function testEachMessageOfABatchCanHaveItsOwnOptions()
    {
        $messages = [
            [self::message('a1'), ['key' => 1]],
            [self::message('a2'), ['key' => '1']],
            [self::message('b1'), ['key' => 'b', 'tries' => 7]],
            self::message('plain'),
            [self::message('plain'), ['unique' => true]],
        ];
        $this->assertSame(4, $this->client->pushMany($messages, 0, options: ['tries' => 3]));
        $jobs = $this->client->reserveMany('t', 9);
        $options = array_combine(array_map(fn ($job) => $job->getJobId(), $jobs), array_map(fn ($job) => $job->options(), $jobs));
        ksort($options);
        $expected = ['a1' => ['key' => '1', 'tries' => 3], 'b1' => ['key' => 'b', 'tries' => 7], 'plain' => ['tries' => 3]];
        $this->assertSame($expected, $options);
        $this->assertSame('a1', $this->client->find('a2')['behind']);
    }

    public function testAKeyIsKeptThroughAReleaseAndFreedByADeadLetter()
    {
        $messages = [self::message('first'), self::message('second'), self::message('elsewhere', 'x', 'other')];
        $this->client->push(self::message('falls due last'), 60, options: ['key' => 'k']);
        $this->client->pushMany($messages, 0, options: ['key' => 'k']);
        $this->client->reserve('t')->release(60);
        $this->assertSame('elsewhere', $this->client->reserve('other')->getJobId());
        $this->assertFalse($this->client->reserve('t'));
        $this->client->runNow('falls due last');
        $this->client->runNow('first');
        $this->client->reserve('t')->bury();
        $this->assertSame(['second', 'falls due last'], [$this->client->pop('t')->id, $this->client->pop('t')->id]);
    }

    public function testAJobsOwnRetryPolicyReplacesTheWorkers()
    {
        $testing = new Testing($this->client);
        $policies = [
            [['tries' => '4', 'backoff' => ['100', new \DateInterval('PT5M')]], [100, 300, 300]],
            [['tries' => 4, 'backoff' => new \DateInterval('PT100S')], [100, 200, 400]],
            [['backoff' => [100, 200, 300]], [100, 200, 300]],
        ];
        foreach ($policies as [$options, $expected]) {
            $this->client->push(self::message('a'), 0, options: $options);
            for ($pauses = []; $testing->run('t', fn () => throw new \Exception(), ['tries' => 1, 'on_error' => fn () => 0]);) {
                array_push($pauses, ...array_map(fn ($job) => (int) round($job['delay'], -2), $testing->pushed('t')));
                $testing->advance('t');
            }
            $this->assertSame([$expected, 'dead'], [$pauses, $this->client->find('a')['state']]);
        }
    }

    public function testADeletedJobComesBackWithItsOptions()
    {
        $this->client->push(self::message('a'), 0, options: ['unique' => 600, 'key' => 'k', 'priority' => 2]);
        $job = $this->client->reserve('t');
        $this->assertSame([true, true], [$job->delete(), $job->release()]);
        $this->assertSame(['priority' => 2, 'key' => 'k'], $this->client->reserve('t')->options());
    }

    public function testLaterTakesOptionsAndAnId()
    {
        $later = fn ($options) => $this->client->later(0, 'Report', ['n' => 1], 't', $options);
        $this->assertSame(32, strlen($later(['priority' => -1])));
        $this->assertSame(['"7"', false], [$later(['id' => '"7"', 'unique' => true]), $later(['id' => '"7"', 'unique' => true])]);
        $job = $this->client->reserve('t');
        $this->assertSame(['"7"', '"7"', 1], [$job->getJobId(), $job->payload('id'), $job->payload('data.n')]);
        $this->assertThrows(InvalidArgumentException::class, 'needs an id', fn () => $later(['unique' => true]));
    }

    public function testBadOptionsAreNamedAndNothingIsStored()
    {
        $cases = [
            'from -32767 to 32767' => ['priority' => 40000],
            'the priority is 1.5' => ['priority' => 1.5],
            'the key is empty' => ['key' => ''],
            'the key is not valid UTF-8' => ['key' => "\xff"],
            'the key must be a string' => ['key' => []],
            'the number of tries is -1' => ['tries' => -1],
            'the backoff list is empty' => ['backoff' => []],
            'the backoff must be a number' => ['backoff' => [1, 'soon']],
            'the backoff is -86400' => ['backoff' => \DateInterval::createFromDateString('-1 day')],
            'the unique window must be a number' => ['unique' => 'yes'],
            "no option 'id'" => ['id' => 1],
        ];
        foreach ($cases as $cause => $options) {
            $this->assertThrows(InvalidArgumentException::class, $cause, fn () => $this->client->push(self::message(1), 0, 0, $options));
            $batch = fn () => $this->client->pushMany([self::message(1), [self::message(2), $options]], 0);
            $error = $this->assertThrows(InvalidArgumentException::class, $cause, $batch);
            $this->assertStringContainsString('job 1: ', $error->getMessage());
        }
        $this->assertStats([]);
    }
}
