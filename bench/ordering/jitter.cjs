// Preloaded: holds real Node up at random, for under 2 ms in all, to bring out its rarer orders.
let leftMs = 2;

function pause() {
  if (Math.random() > 0.15) return;
  const ms = Math.random() * leftMs;
  leftMs -= ms;
  for (const end = performance.now() + ms; performance.now() < end; );
}

// The first write and the first use of the pool each take milliseconds, which hides the orders that need haste.
const { log } = console;
const lines = [];
console.log = (...values) => lines.push(values);
process.on('exit', () => {
  for (const values of lines) log(...values);
  console.log = log;
});
require('node:fs').stat('.', () => {});
require('node:async_hooks').createHook({ init: pause, before: pause }).enable();
