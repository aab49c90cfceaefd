import { executionAsyncResource } from 'node:async_hooks';

/** What the test runner says about the test that is running now. */
export type RunningTest = {
  name: string;
  /** Real time until the runner gives up on the test; Infinity without a timeout. */
  remainingMs: number;
};

type VitestTask = { type: string; name: string; timeout?: number; result?: { startTime?: number } };
type VitestRealm = {
  __vitest_worker__?: {
    current?: VitestTask;
    resolvingModules?: Set<string>;
    evaluatedModules?: { idToModuleMap: Map<string, { promise?: unknown; evaluated: boolean }> };
  };
};
type JestState = {
  testTimeout: number;
  currentlyRunningTest: { name: string; timeout?: number; startedAt: number | null } | null;
};
type NodeTest = { name?: unknown; timeout?: number | null; startTime?: unknown };

const remaining = (timeoutMs: number | null | undefined, spentMs: number): number =>
  timeoutMs ? timeoutMs - Math.max(0, spentMs) : Number.POSITIVE_INFINITY;

// The runner reads the real clock, and a test may have replaced `Date` by now.
const since = (epochMs: number | null | undefined): number =>
  epochMs ? performance.timeOrigin + performance.now() - epochMs : 0;

function vitestTest(realm: object): RunningTest | undefined {
  const task = (realm as VitestRealm).__vitest_worker__?.current;
  if (task?.type !== 'test') return undefined;
  return { name: task.name, remainingMs: remaining(task.timeout, since(task.result?.startTime)) };
}

function jestTest(realm: object): RunningTest | undefined {
  if (realm === globalThis) return undefined;
  const key = Object.getOwnPropertySymbols(realm).find((symbol) => symbol.description === 'JEST_STATE_SYMBOL');
  const state = key && (realm as Record<symbol, JestState>)[key];
  const test = state?.currentlyRunningTest;
  if (!test) return undefined;
  return { name: test.name, remainingMs: remaining(test.timeout || state.testTimeout, since(test.startedAt)) };
}

/** A `node:test` test is the current async resource until its function first awaits. */
function nodeTest(): RunningTest | undefined {
  const { name, timeout, startTime } = executionAsyncResource() as NodeTest;
  if (typeof name !== 'string' || typeof startTime !== 'bigint') return undefined;
  return { name, remainingMs: remaining(timeout, Number(process.hrtime.bigint() - startTime) / 1e6) };
}

export const runningTest = (realm: object): RunningTest | undefined =>
  vitestTest(realm) ?? jestTest(realm) ?? nodeTest();

/** The listeners with which `node:test` and Vitest fail a test. They have no mark but their source. */
export const isRunnerListener = (listener: () => void): boolean =>
  /rootTest\.harness|catchError\(\w+, "Un(caught|handled) /.test(Function.prototype.toString.call(listener));

/** Vitest serves `import()` from another process, which takes real time. */
export function isRunnerImporting(realm: object): boolean {
  const worker = (realm as VitestRealm).__vitest_worker__;
  if (!worker) return false;
  const modules = worker.evaluatedModules?.idToModuleMap.values() ?? [];
  return Boolean(worker.resolvingModules?.size) || [...modules].some(({ promise, evaluated }) => promise && !evaluated);
}
