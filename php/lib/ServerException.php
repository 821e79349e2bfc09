<?php

declare(strict_types=1);

namespace Delayer;

/** Redis refused the call. */
class ServerException extends \RedisException implements Exception
{
}
