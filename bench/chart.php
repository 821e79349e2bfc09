<?php

// Draws, as SVG, every row of a Markdown page that has a ratio and a target for it.

$headingOrRow = '/^#+ (.*)$|^\| (.+?) \| [\d,.]+ \| (.+?) [\d,.]+ \| ([\d.]+)× \| ([\d.]+)×: (met)?/mu';
preg_match_all($headingOrRow, file_get_contents($argv[1]), $lines, PREG_SET_ORDER);
[$left, $top, $step, $width] = [430, 34, 20, 900];
// A logarithmic scale, from half to 512.
$x = fn (float $ratio) => round($left + 42 * log(max(2 * $ratio, 1), 2), 1);
$text = fn (string $words) => htmlspecialchars(str_replace('`', '', $words));

[$rows, $y, $heading] = ['', $top, null];
foreach ($lines as $line) {
    if ($line[1] !== '') {
        $heading = $line[1];
        continue;
    }
    if ($heading) {
        $y += $step + 6;
        $rows .= "<text x='12' y='{$y}' font-weight='bold'>{$text($heading)}</text>\n";
        $heading = null;
    }
    [, , $what, $peer, $ratio, $target] = $line;
    $y += $step;
    [$colour, $barTop, $length] = [isset($line[6]) ? '#2f81f7' : '#d29922', $y - 11, $x($ratio) - $left];
    $end = max($x($ratio), $x($target)) + 6;
    $rows .= "<text x='24' y='{$y}'>{$text($what)} <tspan fill='#6e7781'>vs {$text($peer)}</tspan></text>"
        . "<rect x='{$left}' y='{$barTop}' width='{$length}' height='13' rx='2' fill='{$colour}'/>"
        . "<path d='M{$x($target)} {$barTop}m0 -2v17' stroke='#1f2328' stroke-width='2'/><text x='{$end}' y='{$y}'>{$ratio}×</text>\n";
}

$height = $y + $step;
$grid = fn (int $ratio) => "<path d='M{$x($ratio)} {$top}V{$y}' stroke='#d0d7de'/>"
    . "<text x='{$x($ratio)}' y='26' text-anchor='middle' fill='#6e7781'>{$ratio}×</text>\n";
echo "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {$width} {$height}' font-family='sans-serif' font-size='12' fill='#1f2328'>\n",
    "<rect width='100%' height='100%' fill='#fff'/>\n",
    "<text x='12' y='26' fill='#6e7781'>Times the peer's rate. The black mark is the target.</text>\n",
    implode(array_map($grid, [1, 2, 4, 8, 16, 64, 256])), $rows, "</svg>\n";
