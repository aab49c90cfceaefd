// A promise from before the run may be waiting for something real. If virtual time jumped meanwhile, any timeout would
// beat it. But it may as well be one that the run itself settles, or that never settles, so the wait has its limits.
import { promiseHooks } from 'node:v8';
import { LoopscopeError } from '../../model/errors.ts';
import { isInside } from '../host/active-run.ts';
import { at } from '../host/site.ts';
import type { Loop } from '../loop/loop.ts';
import { peek } from '../node/queues.ts';
import { hasRealWork, realWorkAhead } from '../node/real-work.ts';
import { forReal, real, realDepth } from '../node/real.ts';

/** The driver has a spare one queued while it works. */
const DRIVER_IMMEDIATES = 1;
const CHECK_EVERY_MS = 50;
/** How long to wait, by what real work there is that could settle the promise. */
const PATIENCE_MS = { none: 250, open: 2000, ending: 5000 };

/** Returning the target from `super` puts the private field on it, where no program can see it. */
class Mark extends (function (target: object) {
  return target;
} as unknown as new (
  target: object,
) => object) {
  readonly #runId: number;

  constructor(promise: object, runId: number) {
    super(promise);
    this.#runId = runId;
  }

  static put(promise: object, runId: number): object {
    return new Mark(promise, runId);
  }

  static runIdOf(promise: object): number | undefined {
    return #runId in promise ? promise.#runId : undefined;
  }
}

let lastRunId = 0;

export interface OutsideWait {
  /** The real time that the test's timeout leaves. Later timers are the runner's own. */
  readonly leftMs: () => number;
  /** Under a test runner anything may be under way, even work of an add-on, which Node does not list. */
  readonly isAlways: boolean;
  /** Later runs need not watch: nothing real is under way, or a wait has run out. */
  readonly onInVain: () => void;
}

function waitFor(loop: Loop, promise: Promise<unknown>, { leftMs, onInVain }: OutsideWait): void {
  const handle = loop.open('a promise from outside the simulation', { outside: 'paced', isInDoubt: true });
  const startedAt = real.performanceNow();
  const stop = () => {
    real.clearInterval(checker);
    handle.close();
  };
  const check = () => {
    const work = realWorkAhead(leftMs(), loop.handles.alarm);
    if (real.performanceNow() - startedAt < PATIENCE_MS[work ?? 'none']) return;
    if (work === 'ending' && loop.timers.referencedCount === 0) return;
    stop();
    if (work !== 'ending') return onInVain();
    const message =
      `The body awaits a promise from outside the simulation${at(handle.site)}, which is still pending after ${PATIENCE_MS.ending / 1000} s. ` +
      'Virtual time would outrun it. Await it before the simulation, or make it inside.';
    loop.fail(new LoopscopeError('LOOPSCOPE_OUTSIDE_PROMISE', message));
  };
  const settled = () => {
    if (!loop.isDriving && !loop.hasStopped) loop.coverage.outside ??= handle.description;
    stop();
  };
  const checker = forReal(() => real.setInterval(check, CHECK_EVERY_MS));
  void forReal(() => promise.then(settled, settled));
  loop.onStop(stop);
}

/**
 * Has virtual time run at real speed while the run awaits a promise that it did not make. It returns a
 * function to call now and then, which stops the watching once the real work has ended.
 */
export function awaitOutsidePromises(loop: Loop, wait: OutsideWait): (() => void) | undefined {
  // The hook slows every promise, and with nothing real under way no promise can be outrun.
  if (!wait.isAlways && !hasRealWork(wait.leftMs)) {
    wait.onInVain();
    return undefined;
  }
  const runId = ++lastRunId;
  const awaited = new WeakSet<object>();
  const stop = promiseHooks.onInit((promise, parent) => {
    if (realDepth > 0 || !isInside()) return;
    Mark.put(promise, runId);
    if (!parent || Mark.runIdOf(parent) === runId || awaited.has(parent) || peek(parent).state !== 'pending') return;
    awaited.add(parent);
    waitFor(loop, parent, wait);
  });
  loop.onStop(stop as () => void);
  return () => {
    if (!wait.isAlways && !hasRealWork(wait.leftMs, DRIVER_IMMEDIATES)) stop();
  };
}
