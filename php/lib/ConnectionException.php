<?php

declare(strict_types=1);

namespace Delayer;

/** Redis could not be reached, or the connection broke and did not come back. */
class ConnectionException extends \RedisException implements Exception
{
}
