<?php

// Answers Go's message, and runs Go's job class. The argument is Redis's URL.

class Greeter
{
    public function greet($job, $data)
    {
        echo "greeted {$data['n']} in {$job->getJobId()}";
        $job->delete();
    }
}

$client = new Delayer\Client(['url' => $argv[1]]);
$question = $client->bPop('to php', 30);
$client->push(new Delayer\Message(['id' => "re: {$question->id}", 'topic' => 'to go', 'body' => $question->body]), 0.05);
$client->reserve('classes')->fire();
