import type { Handle } from '../../loop/handles.ts';
import type { Loop } from '../../loop/loop.ts';
import { forReal } from '../../node/real.ts';
import { currentLoop } from '../active-run.ts';
import { captureSite, framesOf } from '../site.ts';
import { assertionCounts, type ExpectState, snapshots } from './expect-state.ts';
import { msSince, type RunnerState, type RunningTest, sourceOf } from './running-test.ts';

interface Task {
  type: string;
  name: string;
  timeout?: number;
  result?: { startTime?: number; state?: string; errors?: { message?: string }[] };
  context: { _local?: boolean; expect: Expect };
}

type Expect = { getState(): ExpectState };
type Rpc = Record<string | symbol, (...args: unknown[]) => Promise<unknown>>;
type VitestWorker = { current?: Task; resolvingModules?: Set<string>; rpc?: Rpc };
type VitestRealm = { __vitest_worker__?: VitestWorker };

/** `expect.soft` does not throw. It adds to the test's errors. */
function softAssertions(result: NonNullable<Task['result']>): RunnerState {
  const { state, errors } = result;
  const earlier = errors && [...errors];
  return {
    beginRun() {},
    endRun() {
      const failure = result.errors?.[earlier?.length ?? 0];
      Object.assign(result, { state, errors: earlier && [...earlier] });
      return failure && Object.assign(new Error(failure.message), failure);
    },
  };
}

/** `vi.importActual`, `vi.doMock` and their like first ask where a module is. */
function awaitResolving(worker: VitestWorker, loop: Loop): void {
  const { rpc } = worker;
  if (!rpc) return;
  worker.rpc = new Proxy(rpc, {
    get(_, name) {
      if (name !== 'resolve' && name !== 'resolveId') return rpc[name];
      return (...args: unknown[]) => {
        const handle = currentLoop()?.open(`the search for ${String(args[0])}`, { outside: 'awaited' });
        return rpc[name]!(...args).finally(() => handle?.close());
      };
    },
  });
  loop.onStop(() => (worker.rpc = rpc));
}

/** Vitest serves `import()` from another process. Virtual time stands still until it has answered. */
export function awaitVitestImports(realm: object, loop: Loop): void {
  const worker = (realm as VitestRealm).__vitest_worker__;
  if (worker) awaitResolving(worker, loop);
  const resolving = worker?.resolvingModules;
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

const REPORTING_THROTTLE_MS = 100;

/**
 * Whether the timer that is being set is the one by which Vitest limits its reports. That is set in some runs and not
 * in others, so on the virtual loop it would make one schedule give different runs. The stack is read last, for its cost.
 */
export const isVitestReporting = (callback: object, delay: unknown): boolean =>
  delay === REPORTING_THROTTLE_MS &&
  /\bcall\.(bind|apply)\(this\b/.test(sourceOf(callback)) &&
  forReal(() => framesOf(captureSite())).some(
    (frame) => frame.function === 'updateTask' && frame.file.includes('vitest'),
  );

export function vitestTest(realm: object): RunningTest | undefined {
  const worker = (realm as VitestRealm).__vitest_worker__;
  const task = worker?.current;
  if (task?.type !== 'test') return undefined;
  const { name, timeout, result = {}, context } = task;
  const shared = Reflect.get(realm, Symbol.for('expect-global')) as Expect;
  // A test that is retried begins with the errors of its earlier tries.
  const earlierErrors = result.errors?.length ?? 0;
  const hasTimedOut = () =>
    result.errors?.slice(earlierErrors).some(({ message }) => message?.includes('timed out in'));
  return {
    name,
    timeoutMs: timeout || Infinity,
    spentMs: msSince(result.startTime),
    isOver: () => worker!.current !== task || Boolean(hasTimedOut()),
    ownsListener: (listener) => /catchError\(\w+, "Un(caught|handled) /.test(sourceOf(listener)),
    captureState() {
      const { snapshotState } = shared.getState();
      return [
        softAssertions(result),
        assertionCounts(() => (context._local ? context.expect : shared).getState()),
        ...(snapshotState ? [snapshots(snapshotState)] : []),
      ];
    },
  };
}
