<?php

declare(strict_types=1);

namespace Delayer;

/** Why a worker buried a job that threw nothing, such as one with no tries left. */
class JobRejectedException extends \RuntimeException implements Exception
{
}
