<?php

declare(strict_types=1);

namespace Delayer;

/** The call was refused before anything was written. */
class InvalidArgumentException extends \InvalidArgumentException implements Exception
{
}
