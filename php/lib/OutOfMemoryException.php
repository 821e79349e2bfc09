<?php

declare(strict_types=1);

namespace Delayer;

/** Redis is at its maxmemory. It refuses new jobs, and can still be drained. */
class OutOfMemoryException extends ServerException
{
}
