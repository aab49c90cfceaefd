import { runInThisContext } from 'node:vm';
import type { Loop } from './loop.ts';

/** Jest gives each test file a global object of its own. This is Node's. */
export const realGlobal = runInThisContext('globalThis') as typeof globalThis;

const realProcess = realGlobal.process as NodeJS.Process & { _tickCallback: () => void };

function capture() {
  const { setTimeout, clearTimeout, setImmediate, clearImmediate } = realProcess.getBuiltinModule('node:timers');
  const { performance } = realProcess.getBuiltinModule('node:perf_hooks');
  return {
    real: {
      process: realProcess,
      setTimeout,
      clearTimeout,
      setImmediate,
      clearImmediate,
      dateNow: realGlobal.Date.now,
      performanceNow: performance.now.bind(performance),
      /** Node's own `runNextTicks`: all ticks, then all microtasks, then rejections, until none is left. */
      drain: realProcess._tickCallback.bind(realProcess),
    },
    findLoop: (): Loop | undefined => undefined,
    /** Above zero while loopscope itself uses Node's APIs. */
    realDepth: 0,
    installed: new WeakMap<object, Set<string>>(),
  };
}

const SHARED = Symbol.for('loopscope.sim.1');
const holder = realProcess as { [SHARED]?: ReturnType<typeof capture> };
if (!holder[SHARED]) Object.defineProperty(holder, SHARED, { value: capture() });

/** One for the whole process, however many copies of this module a test runner loads. */
export const shared = holder[SHARED]!;

/** Node's own functions, taken before any binding replaced them. */
export const real = shared.real;
