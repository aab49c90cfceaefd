// A large application whose native memory grows. It prints the most CPU time that its thread used between two 1 ms
// timers, leaving out its planted stalls and garbage collections.
const { openSync, readSync } = require('node:fs');
const zlib = require('node:zlib');

for (const name of ['jest', 'jest-runtime', 'playwright-core', 'fastify', 'express', 'koa', 'pg', 'mocha', 'ioredis'])
  require(name);
globalThis.cache = Array.from({ length: 1e6 }, (_, id) => ({ id, name: `customer ${id}` }));
const streams = [];
const [schedstat, buffer] = [openSync('/proc/thread-self/schedstat'), Buffer.alloc(64)];
const ownTime = () => {
  // This makes the kernel bring the thread's figure up to date.
  process.cpuUsage();
  return Number.parseInt(buffer.toString('latin1', 0, readSync(schedstat, buffer, 0, 64, 0)), 10) / 1e6;
};

setTimeout(() => {
  const [gaps, collections] = [[], []];
  new PerformanceObserver((list) => collections.push(...list.getEntries())).observe({ type: 'gc' });
  const isCollection = ({ at, from }) =>
    collections.some((gc) => gc.startTime < at && gc.startTime + gc.duration > from);
  let [last, lastAt] = [ownTime(), performance.now()];
  setInterval(() => {
    const ms = ownTime() - last;
    if (ms > 2) gaps.push({ from: lastAt, at: performance.now(), ms });
    lastAt = performance.now();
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
