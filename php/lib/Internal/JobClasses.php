<?php

declare(strict_types=1);

namespace Delayer\Internal;

use Delayer\InvalidArgumentException;
use Delayer\Job;

/** Finds and calls the class that a think-queue payload names. */
final class JobClasses
{
    private const OBJECT_HANDLER = 'think\queue\CallQueuedHandler';

    /** @param (\Closure(string, mixed): object)|null $resolver */
    public static function resolve(Job $job, ?\Closure $resolver): object
    {
        [$class] = self::target($job);
        if ($class === self::OBJECT_HANDLER) {
            return new ObjectJob();
        }
        if ($resolver !== null) {
            return $resolver($class, $job->payload('data'));
        }
        if (!str_contains($class, '\\')) {
            $inApp = 'app\job\\' . str_replace(' ', '', ucwords(strtr($class, '-_', '  ')));
            $class = class_exists($inApp) || !class_exists($class) ? $inApp : $class;
        }
        if (!class_exists($class)) {
            throw new InvalidArgumentException("there is no job class {$class}");
        }
        $reflection = new \ReflectionClass($class);
        // Reflection coerces scalar data as think-queue's calls do, despite strict_types here.
        return $reflection->newInstance(...($reflection->getConstructor() === null ? [] : [$job->payload('data')]));
    }

    public static function fire(Job $job): void
    {
        $instance = $job->getResolvedJob();
        [, $method] = self::target($job);
        self::call($instance, $method, [self::asHinted($job, $instance, $method), $job->payload('data')]);
    }

    public static function failed(Job $job, mixed $error): void
    {
        $instance = $job->getResolvedJob();
        if (method_exists($instance, 'failed')) {
            self::call($instance, 'failed', [$job->payload('data'), $error]);
        }
    }

    /** The payload of a job that is an object with `handle()`. */
    public static function objectPayload(object $command, string $id): string
    {
        $properties = get_object_vars($command);
        $until = $properties['timeoutAt'] ?? (method_exists($command, 'retryUntil') ? $command->retryUntil() : null);
        $payload = json_encode([
            'job' => self::OBJECT_HANDLER . '@call',
            'maxTries' => $properties['tries'] ?? null,
            'timeout' => $properties['timeout'] ?? null,
            'timeoutAt' => $until instanceof \DateTimeInterface ? $until->getTimestamp() : $until,
            'data' => ['commandName' => $command::class, 'command' => serialize(clone $command)],
            'id' => $id,
            'attempts' => 0,
        ]);
        if ($payload === false) {
            throw new InvalidArgumentException(
                'later failed: the job cannot be written as JSON: ' . json_last_error_msg(),
            );
        }
        return $payload;
    }

    /** @return array{string, string} the class and the method */
    private static function target(Job $job): array
    {
        $name = $job->getName();
        if (!is_string($name)) {
            throw new InvalidArgumentException('the body names no job class');
        }
        $parts = explode('@', $name);
        return [$parts[0], $parts[1] ?? 'fire'];
    }

    /** @param list<mixed> $arguments */
    private static function call(object $instance, string $method, array $arguments): void
    {
        if (!is_callable([$instance, $method])) {
            throw new InvalidArgumentException('the job class ' . $instance::class . " has no method {$method}");
        }
        /** @var callable(mixed...): mixed $callable */
        $callable = [$instance, $method];
        (new \ReflectionFunction($callable(...)))->invokeArgs($arguments);
    }

    /** With think-queue installed, its Job is a class of its own, and what job classes expect. */
    private static function asHinted(Job $job, object $instance, string $method): object
    {
        if ((new \ReflectionClass(\think\queue\Job::class))->isInstance($job)) {
            return $job;
        }
        $parameters = method_exists($instance, $method) ? (new \ReflectionMethod($instance, $method))->getParameters() : [];
        $type = ($parameters[0] ?? null)?->getType();
        return $type instanceof \ReflectionNamedType && strcasecmp($type->getName(), Job::class) === 0 ? $job : new ThinkJob($job);
    }
}
