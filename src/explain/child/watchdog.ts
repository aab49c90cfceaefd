import { Worker } from 'node:worker_threads';

const ALARM = 'loopscope.timedOut';

// The inspector can run code on a thread that is stuck in JavaScript, on top of the stuck frames.
const PROGRAM = `
  const { runs, timeoutMs } = require('node:worker_threads').workerData;
  for (let run; (run = Atomics.load(runs, 0)), Atomics.wait(runs, 0, run, run % 2 ? timeoutMs : Infinity) !== 'timed-out'; );
  const session = new (require('node:inspector').Session)();
  session.connectToMainThread();
  session.post('Runtime.evaluate', { expression: "process[Symbol.for('${ALARM}')]()" });
  setInterval(() => {}, 1000);`;

/** Calls `onTimeout` from within a run that takes too long. Call the result as each run begins and as it ends. */
export function startWatchdog(timeoutMs: number, onTimeout: () => void): () => void {
  const runs = new Int32Array(new SharedArrayBuffer(4));
  Object.defineProperty(process, Symbol.for(ALARM), { value: onTimeout });
  new Worker(PROGRAM, { eval: true, execArgv: [], env: {}, workerData: { runs, timeoutMs } }).unref();
  return () => {
    Atomics.add(runs, 0, 1);
    Atomics.notify(runs, 0);
  };
}
