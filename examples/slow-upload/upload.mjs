// The client: checks the server's health while it sends one large upload.
import { setTimeout as sleep } from 'node:timers/promises';

const [url] = process.argv.slice(2);
const record = JSON.stringify({
  level: 'info',
  ms: 12.375,
  user: { id: 7, roles: ['a', 'b'] },
  message: 'a "quoted"\tline',
});
const body = `[${`${record},`.repeat(500_000)}${record}]`;

let slowestMs = 0;
let uploaded = false;
const upload = fetch(`${url}/logs`, { method: 'POST', body }).finally(() => (uploaded = true));
while (!uploaded) {
  const start = performance.now();
  await fetch(`${url}/health`);
  slowestMs = Math.max(slowestMs, performance.now() - start);
  await sleep(10);
}
const { status } = await upload;
console.log(
  `\nPOST /logs (${Math.round(body.length / 1e6)} MB): ${status}. Meanwhile GET /health took up to ${Math.round(slowestMs)} ms.`,
);
