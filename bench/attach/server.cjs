// An Express server that tells its parent the longest time for which its loop did not turn.
const { readFileSync } = require('node:fs');
const express = require('express');

// A large application is mostly code that has been compiled: a late profiler has to list all of it.
const LARGE = ['fastify', 'jest', 'pg', 'ioredis', 'mocha', 'playwright-core', '@opentelemetry/sdk-trace-node'];
if (process.argv[2] === 'large') {
  for (const name of LARGE) require(name);
  globalThis.cache = Array.from({ length: 1_000_000 }, (_, id) => ({ id, name: `user ${id}` }));
}

// Time spent waiting for a core is the machine's doing, so it is left out.
const clock = () =>
  performance.now() - Number(readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1]) / 1e6;
let [last, longestMs] = [clock(), 0];
setInterval(() => {
  const at = clock();
  longestMs = Math.max(longestMs, at - last);
  last = at;
}, 2);
process.on('message', () => {
  const { heapUsed, rss } = process.memoryUsage();
  process.send({ longestMs, heapUsed, rss, modules: Object.keys(require.cache).length });
  longestMs = 0;
});
process.on('disconnect', () => process.exit());

const server = express()
  .get('/users/:id', async (request, response) => {
    await new Promise((resolve) => setTimeout(resolve, 1));
    response.json({ id: /^(\d+)$/.exec(request.params.id)[1] });
  })
  .listen(0, '127.0.0.1', () => process.send(server.address().port));
// A client that is short of a core would otherwise race with the closing of its idle connection.
server.keepAliveTimeout = 0;
