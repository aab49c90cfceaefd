// What one step costs in a chain of each way to defer.
import { median, printTable } from './support.mjs';

const { port1, port2 } = new MessageChannel();
let onMessage;
port2.on('message', () => onMessage());

const resolved = Promise.resolve();
const ways = {
  'promise.then': [100_000, (next) => resolved.then(next)],
  queueMicrotask: [100_000, queueMicrotask],
  'process.nextTick': [100_000, (next) => process.nextTick(next)],
  setImmediate: [20_000, setImmediate],
  'MessagePort.postMessage': [
    20_000,
    (next) => {
      onMessage = next;
      port1.postMessage(null);
    },
  ],
  'setTimeout 0': [50, setTimeout],
};

const rows = [];
for (const [way, [steps, defer]] of Object.entries(ways)) {
  const microseconds = [];
  for (let round = 0; round < 7; round++) {
    const from = performance.now();
    await new Promise((resolve) => {
      let left = steps;
      const step = () => {
        if (left-- > 0) defer(step);
        else resolve();
      };
      step();
    });
    microseconds.push(((performance.now() - from) * 1000) / steps);
  }
  rows.push({ way, 'µs a step': median(microseconds) });
}
port1.close();
printTable('Ways to defer', rows);
