<?php

namespace Delayer\Bench;

/** Sends FPM one request after another, as a busy web server does. `cgi-fcgi` would start a process for each. */
final class FastCgi
{
    private const BEGIN = 1;
    private const PARAMETERS = 4;
    private const INPUT = 5;
    private const OUTPUT = 6;

    /** The body of the response. */
    public static function get(int $port, string $script, array $query): string
    {
        $record = fn ($type, $content) => pack('CCnnxx', 1, $type, 1, strlen($content)) . $content;
        $pair = fn ($name, $value) => pack('CN', strlen($name), strlen($value) | 1 << 31) . $name . $value;
        $parameters = $pair('SCRIPT_FILENAME', $script) . $pair('REQUEST_METHOD', 'GET') . $pair('QUERY_STRING', http_build_query($query));
        $socket = stream_socket_client("tcp://127.0.0.1:{$port}");
        fwrite($socket, $record(self::BEGIN, pack('nx6', 1)) . $record(self::PARAMETERS, $parameters)
            . $record(self::PARAMETERS, '') . $record(self::INPUT, ''));
        $response = stream_get_contents($socket);
        ['type' => $type, 'length' => $length] = unpack('x/Ctype/x2/nlength', $response);
        return $type === self::OUTPUT ? explode("\r\n\r\n", substr($response, 8, $length), 2)[1] : throw new \Exception($response);
    }
}
