<?php

declare(strict_types=1);

namespace Delayer;

/** Everything that Delayer throws. */
interface Exception extends \Throwable
{
}
