// What an adapter hands over of one test, and what it gets back.
import { inspect, stripVTControlCharacters } from 'node:util';
import type { TestIdentity } from '../events.ts';

export type Timers = Pick<typeof globalThis, 'setTimeout' | 'clearTimeout' | 'setImmediate'>;

/** One execution of a test with its per-test hooks, from the runner's state before the first. */
export interface Attempt {
  /** Rejects if the test fails. */
  run(): Promise<unknown>;
  /** Called however `run` ended, even if it never did. */
  tearDown(): Promise<unknown>;
  /** The subtests that failed. */
  failedWithin?(): string[];
}

export interface RunnableTest {
  readonly identity: TestIdentity;
  /** The global object that the test sees. */
  readonly realm: typeof globalThis;
  /** Called inside the simulation, once for each run. */
  attempt(): Attempt;
}

/** What the runner is to do with the test now: run it itself, or report this without running it. */
export type Handling = { kind: 'real' | 'passed' | 'skipped' } | { kind: 'failed'; error: unknown };

const MAX_MESSAGE_LENGTH = 2000;

export function messageOfFailure(error: unknown): string {
  const { message } = Object(error) as { message?: unknown };
  const text = typeof message === 'string' && message ? message : typeof error === 'string' ? error : inspect(error);
  return stripVTControlCharacters(text).trim().slice(0, MAX_MESSAGE_LENGTH);
}

/** Runs every step, and then throws the first error. */
export async function runAll(steps: Iterable<() => Promise<unknown>>): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps) await step().catch((error: unknown) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}
