// A Fastify server behind the guard named in the argument. Each of its routes holds the loop for a fixed time.
import { setTimeout as sleep } from 'node:timers/promises';
import underPressure from '@fastify/under-pressure';
import Fastify from 'fastify';
import { loopscope } from 'loopscope/fastify';

const { guard, options, http2 = false, routes } = JSON.parse(process.argv[2]);
const SPIN_MS = 0.3;
const cell = new Int32Array(new SharedArrayBuffer(4));

/** Sleeps for most of the time, so that several servers can be measured at once on few cores. */
function block(ms) {
  if (ms === 0) return 'done';
  const end = performance.now() + ms;
  if (ms > 2 * SPIN_MS) Atomics.wait(cell, 0, 0, ms - SPIN_MS);
  while (performance.now() < end);
  return 'done';
}

const app = Fastify({ http2 });
if (guard === 'loopscope') await app.register(loopscope, options);
if (guard === 'under-pressure') await app.register(underPressure, options);
for (const { path, costMs, waitMs } of routes) {
  app.get(path, waitMs ? () => sleep(waitMs).then(() => block(costMs)) : () => block(costMs));
}
await app.listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
process.on('message', () => process.send(process.cpuUsage()));
process.on('disconnect', () => process.exit());
process.send(app.server.address().port);
