import type { Loop } from '../../loop/loop.ts';
import { real } from '../../node/real.ts';

/** What a test runner has recorded about the running test, such as its count of assertions. */
export interface RunnerState {
  /** Puts it back as it was before the first run. */
  beginRun(): void;
  /** Gives the error with which the runner would have failed the test, had this run been the only one. */
  endRun(hasFailed: boolean): unknown;
}

/** What the test runner says about the test that is running now. No runner publishes all of it. */
export interface RunningTest {
  readonly name: string;
  /** Infinity without a timeout. */
  readonly timeoutMs: number;
  /** At most this much of the timeout is used up. It may include hooks and earlier tries, which do not count. */
  readonly spentMs: number;
  /** The runner has given up on it and moved on. */
  isOver(): boolean;
  /** Whether this listener of `process` is one with which the runner fails a test. */
  ownsListener(listener: object): boolean;
  /** Call before the first of several runs. */
  captureState(): RunnerState[];
  /** Keeps the runner's own work off the virtual loop. */
  joinRun?(loop: Loop): void;
}

export const msSince = (epochMs: number | null | undefined): number =>
  epochMs ? Math.max(0, real.dateNow() - epochMs) : 0;

export const sourceOf = (listener: object): string => Function.prototype.toString.call(listener);
