import type { ItemKind, PromiseJobKind } from '../../model/trace.ts';
import type { Loop } from '../loop/loop.ts';
import type { Operation } from '../loop/operation.ts';
import type { Choice } from '../loop/scheduler.ts';
import type { QueuedJob } from './queue-watcher.ts';

export const formatMs = (ms: number): string => `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;

const REASONS: Record<Exclude<ItemKind, 'tick' | 'microtask' | 'event'>, string> = {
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

export function whyWait(loop: Loop, endedBy: Operation | undefined): string {
  const { clock, timers } = loop;
  const timer = timers.lists[0]?.head;
  let cause = 'something outside the simulation answered';
  if (endedBy) cause = `${loop.nameOf(endedBy)} was ready`;
  else if (timers.first && clock.timeOf(timers.first) <= clock.now) {
    cause = timer ? `${loop.nameOf(timer)} was due` : 'the time of a cleared timer came';
  }
  return `Nothing was ready, so poll slept until ${cause}.`;
}

export const WHY_MODULE_IN_POLL =
  'This Node reads an ES module through the pool, so its body runs inside a poll phase.';

export const WHY_FATAL_REJECTION =
  'No tick or microtask is left, and a rejected promise still has no handler, so Node raises its error as uncaught.';

/** The events that Node emits on `process` from no callback, so that each is a step of its own. */
export const PROCESS_EVENTS: Record<string, { kind: ItemKind; why: string } | undefined> = {
  uncaughtException: {
    kind: 'event',
    why: 'Nothing caught the error, so Node calls this listener at once, ahead of any tick.',
  },
  unhandledRejection: {
    kind: 'event',
    why: 'Node reports a rejected promise that has no handler once no tick or microtask is left that could add one.',
  },
  rejectionHandled: {
    kind: 'event',
    why: 'A promise that Node had reported as unhandled has been given a handler since.',
  },
  exit: { kind: 'exit', why: 'An uncaught error ends the process, and Node emits this event first.' },
};

/** Why the less familiar promise jobs exist at all. */
const PURPOSES: Partial<Record<PromiseJobKind, string>> = {
  thenable: 'A promise was resolved with a promise or thenable, and calling its then takes a microtask of its own.',
  adoption: 'The inner promise has settled, and passing its result to the outer one takes another microtask.',
  generator: 'Async iteration awaits each value before it hands it over, which takes a microtask.',
};

/** `previous` is the job that ran just before it, and `isInModuleDrain` whether an ES module's body began that drain. */
export function whyJob({ kind, name }: QueuedJob, previous: ItemKind | undefined, isInModuleDrain: boolean): string {
  if (kind === 'tick') {
    return previous === 'microtask' || isInModuleDrain
      ? 'The microtask queue is empty, so ticks have their turn again before the loop moves on.'
      : 'After each callback Node runs every tick, before any microtask and before the loop moves on.';
  }
  const purpose = name.job && PURPOSES[name.job];
  if (purpose) return purpose;
  if (isInModuleDrain && !previous) {
    return "An ES module's body itself runs in a microtask, so its microtasks come before its ticks.";
  }
  return previous === 'microtask'
    ? 'Microtasks run in the order queued until none is left, even if a tick is waiting.'
    : 'No tick is waiting, so microtasks run before the loop moves on.';
}

/** For a choice that comes with no question of its own. */
export const QUESTIONS: Record<Choice['kind'], string> = {
  io: 'what does poll find ready next?',
  effect: 'has the job taken effect?',
  clock: 'how much time has passed?',
  chunk: 'how much has arrived?',
  duration: 'how long has the I/O taken?',
};
