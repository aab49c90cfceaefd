// A Fastify server whose one route costs a fixed time, behind the guard named in the argument.
import { setTimeout as sleep } from 'node:timers/promises';
import underPressure from '@fastify/under-pressure';
import Fastify from 'fastify';
import { loopscope } from 'loopscope/fastify';

const { guard, options, costMs, waitMs, backgroundMs } = JSON.parse(process.argv[2]);

function spin(ms) {
  for (const end = performance.now() + ms; performance.now() < end; );
  return 'done';
}

function background() {
  spin(backgroundMs);
  setImmediate(background);
}

const app = Fastify();
if (guard === 'loopscope') await app.register(loopscope, options);
if (guard === 'under-pressure') await app.register(underPressure, options);
app.get('/', waitMs ? () => sleep(waitMs).then(() => spin(costMs)) : () => spin(costMs));
await app.listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
if (backgroundMs) background();
process.on('message', ({ stallMs }) => spin(stallMs));
process.on('disconnect', () => process.exit());
process.send(app.server.address().port);
