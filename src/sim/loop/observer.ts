import type { Operation } from './operation.ts';

/** Watches a run without changing it. */
export interface LoopObserver {
  /** It joined a queue. An interval or a refreshed timer does so many times. */
  queued?(operation: Operation): void;
  cancelled?(operation: Operation): void;
  /** A pool job got a thread. */
  started?(operation: Operation, thread: number): void;
  /** A pool job did its work. */
  tookEffect?(operation: Operation): void;
  /** Poll slept from `fromMs` until now. Without an operation, a timer or outside work ended the wait. */
  waited?(fromMs: number, endedBy: Operation | undefined): void;
  /** How to name an operation in a question, such as with its line. */
  nameOf?(operation: Operation): string | undefined;
  before?(operation: Operation): void;
  /** The callback and the ticks and microtasks behind it are done. */
  after?(operation: Operation): void;
}

/** One observer that tells several. */
export const together = (observers: readonly LoopObserver[]): Required<LoopObserver> => ({
  queued: (operation) => observers.forEach((each) => each.queued?.(operation)),
  cancelled: (operation) => observers.forEach((each) => each.cancelled?.(operation)),
  started: (operation, thread) => observers.forEach((each) => each.started?.(operation, thread)),
  tookEffect: (operation) => observers.forEach((each) => each.tookEffect?.(operation)),
  waited: (fromMs, endedBy) => observers.forEach((each) => each.waited?.(fromMs, endedBy)),
  nameOf: (operation) => observers.map((each) => each.nameOf?.(operation)).find(Boolean),
  before: (operation) => observers.forEach((each) => each.before?.(operation)),
  after: (operation) => observers.forEach((each) => each.after?.(operation)),
});
