// A large application whose native memory grows. It prints the longest gap between 1 ms timers that was not its own
// planted stall, less any time that it waited for a core.
const { readFileSync } = require('node:fs');
const zlib = require('node:zlib');

for (const name of ['jest', 'jest-runtime', 'playwright-core', 'fastify', 'express', 'koa', 'pg', 'mocha', 'ioredis'])
  require(name);
globalThis.cache = Array.from({ length: 1e6 }, (_, id) => ({ id, name: `customer ${id}` }));
const streams = [];
const queuedMs = () => readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1] / 1e6;
const ownTime = () => performance.now() - queuedMs();

setTimeout(() => {
  let [last, longestMs] = [ownTime(), 0];
  setInterval(() => {
    longestMs = Math.max(longestMs, ownTime() - last);
    last = ownTime();
  }, 1);
  setInterval(() => streams.push(zlib.createDeflate({ memLevel: 9 })), 100);
  setInterval(() => {
    for (let n = 0, end = Date.now() + 150; ++n % 50_000 || Date.now() < end; );
    last = ownTime();
  }, 5000);
  setTimeout(() => {
    console.log(longestMs);
    process.exit();
  }, process.argv[2] * 1000);
}, 20_000);
