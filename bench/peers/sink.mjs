// The cheapest HTTP callback. Once each of N messages has come, it prints their rate, leaving out the
// first tenth, during which consumers are still starting. It fails if one comes twice.

import net from 'node:net';

const [port, total] = process.argv.slice(2).map(Number);
const BODY_BYTES = 100;
const seen = new Set();
let start;

net.createServer({ noDelay: true }, (socket) => {
  let input = '';
  socket.on('error', () => {}).on('data', (data) => {
    input += data.latin1Slice();
    const body = input.indexOf('\r\n\r\n') + 4;
    if (body < 4 || input.length < body + BODY_BYTES) return;
    const number = Number(input.substr(body + '{"n":"'.length, 8));
    if (seen.has(number) || !(number < total)) throw new Error(`message ${number} is not expected`);
    seen.add(number);
    input = '';
    socket.write('HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n');
    if (seen.size === total / 10) start = performance.now();
    if (seen.size === total) console.log('rate', (total * 900) / (performance.now() - start));
  });
}).listen(port, '127.0.0.1', () => console.log('listening'));
