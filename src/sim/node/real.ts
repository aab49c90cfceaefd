import { runInThisContext } from 'node:vm';

/** Jest gives each test file a global object of its own. This is Node's. */
export const realGlobal = runInThisContext('globalThis') as typeof globalThis;

const realProcess = realGlobal.process as NodeJS.Process & { _tickCallback: () => void };
const { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate } =
  realProcess.getBuiltinModule('node:timers');
const { performance } = realProcess.getBuiltinModule('node:perf_hooks');

/** Node's own functions, taken before any binding replaced them. */
export const real = {
  process: realProcess,
  setTimeout,
  clearTimeout,
  setInterval,
  clearInterval,
  setImmediate,
  clearImmediate,
  nextTick: realProcess.nextTick.bind(realProcess),
  Date: realGlobal.Date,
  dateNow: realGlobal.Date.now,
  // oxlint-disable-next-line typescript/unbound-method -- only watched, never called
  performanceNowMethod: performance.now,
  performanceNow: performance.now.bind(performance),
};

/** Above zero while loopscope itself uses Node's APIs. */
export let realDepth = 0;

type Leave = <T>(action: () => T) => T;
let leaveContext: Leave | undefined;

/** Where code is known to be simulated by its async context, `leave` is how `forReal` steps out of that context. */
export function leaveContextWith(leave: Leave | undefined): void {
  leaveContext = leave;
}

/** Calls `action` with every binding passing through, and with nothing that it starts counted as an escape. */
export function forReal<T>(action: () => T): T {
  realDepth++;
  try {
    return leaveContext ? leaveContext(action) : action();
  } finally {
    realDepth--;
  }
}
