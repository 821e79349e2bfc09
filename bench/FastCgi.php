<?php

namespace Delayer\Bench;

/** Sends FPM one request after another, as a busy web server does. `cgi-fcgi` would start a process for each. */
final class FastCgi
{
    private const BEGIN = 1;
    private const PARAMETERS = 4;
    private const INPUT = 5;

    /** Runs a script that prints the seconds which it measured. */
    public static function seconds(int $port, string $script, array $query = []): float
    {
        $record = fn ($type, $content) => pack('CCnnxx', 1, $type, 1, strlen($content)) . $content;
        $pair = fn ($name, $value) => pack('CN', strlen($name), strlen($value) | 1 << 31) . $name . $value;
        $parameters = $pair('SCRIPT_FILENAME', $script) . $pair('REQUEST_METHOD', 'GET') . $pair('QUERY_STRING', http_build_query($query))
            . $pair('DELAYER_ORIGINAL_CLIENT', (string) getenv('DELAYER_ORIGINAL_CLIENT'));
        $socket = stream_socket_client("tcp://127.0.0.1:{$port}");
        fwrite($socket, $record(self::BEGIN, pack('nx6', 1)) . $record(self::PARAMETERS, $parameters)
            . $record(self::PARAMETERS, '') . $record(self::INPUT, ''));
        $response = stream_get_contents($socket);
        $body = explode("\r\n\r\n", substr($response, 8, unpack('n', $response, 4)[1]), 2)[1] ?? '';
        return is_numeric($body) ? (float) $body : throw new \Exception(addcslashes($response, "\0..\37"));
    }
}
