import { Worker } from 'node:worker_threads';

const ALARM = 'loopscope.timedOut';

// The inspector can run code on a thread that is stuck in JavaScript, on top of the stuck frames.
const PROGRAM = `
  const slots = require('node:worker_threads').workerData;
  while (Atomics.wait(slots, 0, Atomics.load(slots, 0), Atomics.load(slots, 1) || Infinity) !== 'timed-out');
  const session = new (require('node:inspector').Session)();
  session.connectToMainThread();
  session.post('Runtime.evaluate', { expression: "process[Symbol.for('${ALARM}')]()" });
  setInterval(() => {}, 1000);`;

/** Returns a function that sets the time left, or 0 for no limit. `onTimeout` is called from within the stuck code. */
export function startWatchdog(onTimeout: () => void): (ms: number) => void {
  // A count of the changes, and the limit.
  const slots = new Int32Array(new SharedArrayBuffer(8));
  Object.defineProperty(process, Symbol.for(ALARM), { value: onTimeout });
  new Worker(PROGRAM, { eval: true, execArgv: [], env: {}, workerData: slots }).unref();
  return (ms) => {
    Atomics.store(slots, 1, ms);
    Atomics.add(slots, 0, 1);
    Atomics.notify(slots, 0);
  };
}
