// After a handled throw, Node leaves its queues as they are until the next callback has run. If that callback ends a
// real job, the real loop has to turn in between without draining them, so no `then` can tell when the job is done.
import { nativeBinding } from './bindings.ts';
import { closureVariable } from './inspector.ts';
import { internalModule } from './modules.ts';
import { real } from './real.ts';

const STATES = ['pending', 'fulfilled', 'rejected'] as const;
const HAS_TICK_SCHEDULED = 0;

const settledDirectly = new WeakSet<Promise<unknown>>();
let processTicks: (() => void) | undefined;

/** Under `--pending-deprecation` this is a wrapper that warns. */
const tickCallback = real.process._tickCallback;

const queueFunction = (name: string) =>
  closureVariable<() => void>(internalModule('internal/process/task_queues').queueMicrotask, name);

/** Node's own `runNextTicks`: all ticks, then all microtasks, then rejections, until none is left. */
export const drainQueues: () => void =
  tickCallback.name === 'runNextTicks' ? tickCallback : queueFunction('runNextTicks');

/** Marks a promise that a real callback settles, with no microtask in between. */
export function direct<T>(promise: Promise<T>): Promise<T> {
  settledDirectly.add(promise);
  return promise;
}

export const isDirect = (promise: Promise<unknown>): boolean => settledDirectly.has(promise);

export function peek(promise: Promise<unknown>): { state: (typeof STATES)[number]; value: unknown } {
  const [state, value] = nativeBinding('util').getPromiseDetails(promise);
  return { state: STATES[state]!, value };
}

/** Keeps real callbacks from draining Node's queues. Returns how to undo that. */
export function holdQueues(): () => void {
  const queue = nativeBinding('task_queue');
  const original = (processTicks ??= queueFunction('processTicksAndRejections'));
  // With a tick scheduled, Node leaves the microtasks to the tick callback too.
  queue.tickInfo[HAS_TICK_SCHEDULED] = 1;
  queue.setTickCallback(() => {});
  return () => queue.setTickCallback(original);
}
