// A large application whose native memory grows. It prints the longest gap between 1 ms timers that was not its own
// planted stall or garbage collection, less any time that it waited for a core.
const { readFileSync } = require('node:fs');
const zlib = require('node:zlib');

for (const name of ['jest', 'jest-runtime', 'playwright-core', 'fastify', 'express', 'koa', 'pg', 'mocha', 'ioredis'])
  require(name);
globalThis.cache = Array.from({ length: 1e6 }, (_, id) => ({ id, name: `customer ${id}` }));
const streams = [];
const queuedMs = () => readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1] / 1e6;
const ownTime = () => performance.now() - queuedMs();

setTimeout(() => {
  const [gaps, collections] = [[], []];
  new PerformanceObserver((list) => collections.push(...list.getEntries())).observe({ type: 'gc' });
  const isCollection = ({ at, ms }) =>
    collections.some((gc) => gc.startTime < at && gc.startTime + gc.duration > at - ms && gc.duration > 2);
  let last = ownTime();
  setInterval(() => {
    const ms = ownTime() - last;
    if (ms > 2) gaps.push({ at: performance.now(), ms });
    last = ownTime();
  }, 1);
  setInterval(() => streams.push(zlib.createDeflate({ memLevel: 9 })), 100);
  setInterval(() => {
    for (let n = 0, end = Date.now() + 150; ++n % 50_000 || Date.now() < end; );
    last = ownTime();
  }, 5000);
  setTimeout(() => {
    console.log(Math.max(2, ...gaps.filter((gap) => !isCollection(gap)).map(({ ms }) => ms)));
    process.exit();
  }, process.argv[2] * 1000);
}, 20_000);
