// Steady traffic for the example apps, with a heavy request now and then: node examples/load.mjs PORT [SECONDS]
import { setTimeout as sleep } from 'node:timers/promises';
import autocannon from 'autocannon';

const [port, seconds = '5'] = process.argv.slice(2);
const url = `http://127.0.0.1:${port}`;
const repeat = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');
const heavy = {
  '/login': 'correct horse battery staple',
  '/notes/1234/preview': repeat(
    20_000,
    (n) => `## Note ${n}\n\nSome *emphasis*, \`code\` and a [link](/notes/${n}).\n`,
  ),
  '/config': repeat(40_000, (n) => `service${n}:\n  port: ${n}\n  tags: [a, b, "c"]`),
};

const steady = autocannon({ url: `${url}/health`, connections: 20, duration: Number(seconds) });
const end = Date.now() + Number(seconds) * 1000;
while (Date.now() < end) {
  for (const [path, body] of Object.entries(heavy)) {
    await (await fetch(url + path, { method: 'POST', body })).arrayBuffer();
    await sleep(200);
  }
}
const { requests, latency } = await steady;
console.log(`GET /health: ${requests.total} requests, slowest ${latency.max} ms`);
