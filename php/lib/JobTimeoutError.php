<?php

declare(strict_types=1);

namespace Delayer;

/** Thrown inside a job that ran too long. An Error, so that `catch (\Exception)` lets it pass. */
class JobTimeoutError extends \Error implements Exception
{
}
