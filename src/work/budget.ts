import { performance } from 'node:perf_hooks';
import timers from 'node:timers';

// Captured once, so that a test which fakes timers does not leave a job waiting for ever.
const { setImmediate } = timers;
const now = performance.now.bind(performance);
const nextTick = process.nextTick.bind(process);

/** How long all jobs together may run before the loop gets a turn. */
const BUDGET_MS = 2;
const CHARS_BETWEEN_CLOCK_READS = 16_384;
const CHARS_FOR_A_CALL = 64;

export type YieldOptions = { signal?: AbortSignal | undefined };
type Waiter = { resume: () => void; fromTurn: number; next?: Waiter };

const NOT_DUE = Promise.resolve();
let unclockedChars = 0;
let turn = 0;
let spendingSince: number | undefined;
let inCheckPhase = false;
let first: Waiter | undefined;
let last: Waiter | undefined;

/** Whether this turn's budget is spent. The first call in a turn starts the clock. */
export function isYieldDue(): boolean {
  if (spendingSince !== undefined) return now() - spendingSince >= BUDGET_MS;
  spendingSince = now();
  scheduleEndOfTurn();
  return false;
}

/** For a job too small to be worth a look at the clock. A long row of them still has to yield. */
export function isYieldDueAfter(chars: number): boolean {
  unclockedChars += CHARS_FOR_A_CALL + chars;
  if (unclockedChars < CHARS_BETWEEN_CLOCK_READS) return false;
  unclockedChars = 0;
  return isYieldDue();
}

/** Await this between steps of a long job. Once the shared budget is spent, timers and I/O run before it resolves. */
export function yieldIfDue(options?: YieldOptions): Promise<void> {
  const signal = options?.signal;
  if (signal?.aborted) return Promise.reject(signal.reason);
  if (!isYieldDue()) return NOT_DUE;
  const resumed = new Promise<void>(wait);
  return signal ? resumed.then(() => signal.throwIfAborted()) : resumed;
}

function wait(resume: () => void): void {
  // From any other phase, the next check phase can come before timers or I/O have run.
  const waiter = { resume, fromTurn: turn + (inCheckPhase ? 1 : 2) };
  if (last) last.next = waiter;
  else first = waiter;
  last = waiter;
  // One is scheduled already, unless a simulated run ended and dropped it.
  scheduleEndOfTurn();
}

function scheduleEndOfTurn(): void {
  setImmediate(endTurn, turn);
}

function endTurn(ending: number): void {
  if (ending !== turn) return;
  turn++;
  spendingSince = undefined;
  if (!first) return;
  scheduleEndOfTurn();
  resumeNext();
}

/** One job at a time: if all resumed together, each would take a step past the budget. */
function resumeNext(): void {
  inCheckPhase = first !== undefined && first.fromTurn <= turn && !isYieldDue();
  if (!first || !inCheckPhase) return;
  const { resume } = first;
  first = first.next;
  if (!first) last = undefined;
  resume();
  // A tick queued by a microtask runs when no microtask is left, that is, when the job waits again.
  void NOT_DUE.then(() => nextTick(resumeNext));
}
