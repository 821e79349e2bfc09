<?php

declare(strict_types=1);

namespace Delayer;

/** Redis did not answer in time. The call may have taken effect. */
class TimeoutException extends ConnectionException
{
}
