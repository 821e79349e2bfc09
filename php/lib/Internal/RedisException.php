<?php

declare(strict_types=1);

// phpcs:disable PSR1.Classes.ClassDeclaration.MissingNamespace

/** Stands in for phpredis's class, which programs written for the original client catch. */
class RedisException extends Exception
{
}
