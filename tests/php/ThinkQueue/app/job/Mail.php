<?php

namespace app\job;

class Mail
{
    public function __construct(private string $to)
    {
    }

    public function handle(\think\App $app)
    {
        echo "> mail to {$this->to}\n";
    }
}
