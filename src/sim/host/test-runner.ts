// All that loopscope knows about node:test, Vitest and Jest. None of them publishes what a search needs to know.
import type { Handle } from '../loop/handles.ts';
import type { Loop } from '../loop/loop.ts';
import { currentNodeTest } from '../node/node-test.ts';
import { real } from '../node/real.ts';
import { currentLoop } from './active-run.ts';

/** What the test runner says about the test that is running now. */
export interface RunningTest {
  readonly name: string;
  /** Infinity without a timeout. */
  readonly timeoutMs: number;
  /** At most this much of the timeout is used up. It may include hooks and earlier tries, which do not count. */
  readonly spentMs: number;
  /** The runner has given up on it and moved on. */
  isOver(): boolean;
}

type VitestTask = { type: string; name: string; timeout?: number; result?: { startTime?: number; state?: string } };
type VitestRealm = { __vitest_worker__?: { current?: VitestTask; resolvingModules?: Set<string> } };
type JestTest = { name: string; timeout?: number; startedAt: number | null; status: string | null };
type JestState = { testTimeout: number; currentlyRunningTest: JestTest | null };

const since = (epochMs: number | null | undefined): number => (epochMs ? Math.max(0, real.dateNow() - epochMs) : 0);

function vitestTest(realm: object): RunningTest | undefined {
  const task = (realm as VitestRealm).__vitest_worker__?.current;
  if (task?.type !== 'test') return undefined;
  const { name, timeout, result } = task;
  // A test that is retried begins as failed.
  const isOver = () => result?.state === 'fail';
  return {
    name,
    timeoutMs: timeout || Infinity,
    spentMs: since(result?.startTime),
    isOver: isOver() ? () => false : isOver,
  };
}

function jestTest(realm: object): RunningTest | undefined {
  if (realm === globalThis) return undefined;
  const key = Object.getOwnPropertySymbols(realm).find((symbol) => symbol.description === 'JEST_STATE_SYMBOL');
  const state = key && (realm as Record<symbol, JestState>)[key];
  const test = state?.currentlyRunningTest;
  if (!test) return undefined;
  const timeoutMs = test.timeout || state.testTimeout || Infinity;
  return {
    name: test.name,
    timeoutMs,
    spentMs: since(test.startedAt),
    isOver: () => state.currentlyRunningTest !== test,
  };
}

function nodeTest(): RunningTest | undefined {
  const test = currentNodeTest();
  if (!test || test.signal.aborted) return undefined;
  const spentMs = Number(process.hrtime.bigint() - test.startTime) / 1e6;
  return { name: test.name, timeoutMs: test.timeout || Infinity, spentMs, isOver: () => test.signal.aborted };
}

export const runningTest = (realm: object): RunningTest | undefined =>
  vitestTest(realm) ?? jestTest(realm) ?? nodeTest();

/** The listeners with which `node:test` and Vitest fail a test. They have no mark but their source. */
export const isRunnerListener = (listener: () => void): boolean =>
  /rootTest\.harness|catchError\(\w+, "Un(caught|handled) /.test(Function.prototype.toString.call(listener));

/** Vitest serves `import()` from another process. Virtual time stands still until it has answered. */
export function awaitRunnerImports(realm: object, loop: Loop): void {
  const resolving = (realm as VitestRealm).__vitest_worker__?.resolvingModules;
  if (!resolving) return;
  const handles = new Map<string, Handle>();
  resolving.add = (id) => {
    if (currentLoop() && !handles.has(id)) handles.set(id, loop.open(`the import of ${id}`, { outside: 'awaited' }));
    return Set.prototype.add.call(resolving, id);
  };
  resolving.delete = (id) => {
    handles.get(id)?.close();
    handles.delete(id);
    return Set.prototype.delete.call(resolving, id);
  };
  loop.onStop(() => {
    for (const name of ['add', 'delete']) Reflect.deleteProperty(resolving, name);
  });
}
