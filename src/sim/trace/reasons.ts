import type { ItemKind } from '../../model/trace.ts';
import type { Loop } from '../loop/loop.ts';
import type { Operation } from '../loop/operation.ts';

export const formatMs = (ms: number): string => `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;

const REASONS: Record<Exclude<ItemKind, 'tick' | 'microtask'>, string> = {
  script: 'The script runs to its end before any callback can.',
  timer: 'Its time has passed, and the timers phase runs the timers that were due when the phase began.',
  immediate: 'The check phase follows poll, and runs the immediates that were queued before it began, in order.',
  pool: 'A pool thread has finished the job, and poll delivers finished jobs before the check phase.',
  kernel: 'The kernel reports this event, and poll delivers it before the check phase.',
  message: 'Poll delivers the messages on a port, after finished pool jobs and before the check phase.',
  pending: 'The kernel finished this at once, so libuv put its callback off until the pending phase.',
  close: 'Close callbacks run after the check phase, the handle closed last first.',
  drain: 'A handled throw skipped the ticks and microtasks, so they run at the end of the phase.',
  exit: 'Nothing keeps the loop alive any longer.',
};

export function whyOperation(loop: Loop, { kind }: Operation): string {
  if (kind === 'timer' && loop.iteration === 0) {
    return 'Its time passed before the loop started, and the loop opens with the timers that are due.';
  }
  return REASONS[kind as keyof typeof REASONS];
}

/** `previous` is what ran just before it, and `isModuleBody` whether that drain began with an ES module's body. */
export function whyQueuedJob(
  kind: 'tick' | 'microtask',
  previous: ItemKind | undefined,
  isModuleBody: boolean,
): string {
  if (kind === 'tick') {
    return previous === 'microtask'
      ? 'The microtask queue is empty, so ticks have their turn again before the loop moves on.'
      : 'After each callback Node runs every tick, before any microtask and before the loop moves on.';
  }
  if (isModuleBody) return "An ES module's body itself runs in a microtask, so its microtasks come before its ticks.";
  return previous === 'microtask'
    ? 'Microtasks run in the order queued until none is left, even if a tick is waiting.'
    : 'No tick is waiting, so microtasks run before the loop moves on.';
}
