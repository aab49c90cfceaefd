// loopscope run --html stalls.html examples/shop/demo.mjs
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { app } from './server.mjs';

const order = JSON.stringify({ id: 1, customer: 'A. Buyer', lines: [{ sku: 'sock', count: 2 }] });
const orders = Buffer.concat([
  Buffer.from('['),
  Buffer.alloc((order.length + 1) * 300_000, `${order},`),
  Buffer.from(`${order}]`),
]);
const requests = [
  ['POST', '/signup'],
  ['POST', '/orders/import', orders],
  ['GET', '/products/17/manual'],
  ['POST', '/orders/import', orders],
  ['POST', '/vouchers'],
  ['POST', '/signup'],
  ['POST', '/orders/import', orders],
  ['GET', '/products/4/manual'],
];

const server = app.listen(0, '127.0.0.1');
await once(server, 'listening');
for (const [method, path, body] of requests) {
  await sleep(1000);
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, { method, headers, body });
  await response.arrayBuffer();
}
server.close();
