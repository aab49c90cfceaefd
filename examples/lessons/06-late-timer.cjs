// Run with --latency fs=95. The read ends 5 ms before the timer is due, and its callback takes 30 ms.
const { readFile } = require('node:fs');

const began = performance.now();
setTimeout(() => console.log(performance.now() - began >= 120 ? 'timer, late' : 'timer, on time'), 100);

readFile(__filename, () => {
  const until = performance.now() + 30;
  while (performance.now() < until);
  console.log('file handled');
});
