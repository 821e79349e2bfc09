<?php

declare(strict_types=1);

namespace Delayer;

/** Redis rejected the user or the password, or wants one. */
class AuthenticationException extends ConnectionException
{
}
