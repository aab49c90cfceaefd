// Runs a Jest test with its hooks, and keeps `expect` and the snapshots in the state of a first run.
import { type Attempt, runAll, type Timers } from '../runnable.ts';

export interface Environment {
  readonly global: typeof globalThis;
  handleTestEvent?: (event: never, state: never) => unknown;
}

export interface TestFile {
  readonly path: string;
  /** The project's name, if it has one. */
  readonly titles: readonly string[];
}

export interface HookOrTest {
  readonly fn: (this: object, ...done: unknown[]) => unknown;
  readonly timeoutMs: number;
}

export interface JestTest {
  /** As snapshots are named. */
  readonly fullName: string;
  readonly before: readonly HookOrTest[];
  readonly body: HookOrTest;
  readonly after: readonly HookOrTest[];
  /** It is `test.failing`. */
  readonly mustFail?: boolean;
}

interface ExpectState {
  assertionCalls: number;
  expectedAssertionsNumber: number | null;
  isExpectingAssertions: boolean;
  suppressedErrors: unknown[];
  snapshotState?: { _counters: Map<string, number>; unmatched: number; save(): unknown };
}

const expectStateOf = (realm: object): ExpectState =>
  (realm as Record<symbol, { state: ExpectState }>)[Symbol.for('$$jest-matchers-object')]!.state;

const noAssertions = () => ({
  assertionCalls: 0,
  expectedAssertionsNumber: null,
  isExpectingAssertions: false,
  suppressedErrors: [],
});

export function keepSnapshotFiles(realm: object): void {
  const { snapshotState } = expectStateOf(realm);
  if (snapshotState) snapshotState.save = () => ({ deleted: false, saved: false });
}

function callWithin(timers: Timers, { fn, timeoutMs }: HookOrTest, context: object): Promise<unknown> {
  let timer: NodeJS.Timeout;
  return new Promise((resolve, reject) => {
    timer = timers.setTimeout(() => reject(new Error(`Exceeded timeout of ${timeoutMs} ms.`)), timeoutMs);
    const done = Object.assign((error?: unknown) => (error ? reject(error) : resolve(undefined)), { fail: reject });
    if (fn.length > 0) return void Promise.resolve(fn.call(context, done)).catch(reject);
    const result = fn.call(context);
    if (Object.prototype.toString.call(result) === '[object Generator]')
      throw new Error('A generator function cannot run on the virtual loop.');
    Promise.resolve(result).then(resolve, reject);
  }).finally(() => timers.clearTimeout(timer));
}

function checkAssertions(state: ExpectState): void {
  const { suppressedErrors, assertionCalls, expectedAssertionsNumber: expected, isExpectingAssertions } = state;
  if (suppressedErrors.length > 0) throw suppressedErrors[0];
  if (typeof expected === 'number' && expected !== assertionCalls)
    throw new Error(`Expected ${expected} assertions to be called, but received ${assertionCalls}.`);
  if (isExpectingAssertions && assertionCalls === 0) throw new Error('Expected at least one assertion to be called.');
}

/** `reset` undoes what the attempts left, before Jest reports the test or runs it itself. */
export function attemptsOf(
  realm: object,
  timers: Timers,
  test: JestTest,
): { attempt: () => Attempt; reset: (keepCounts?: boolean) => void } {
  const { snapshotState } = expectStateOf(realm);
  const counters = new Map(snapshotState?._counters);
  const unmatched = snapshotState?.unmatched;
  const reset = (keepCounts = false) => {
    Object.assign(expectStateOf(realm), noAssertions(), { currentTestName: test.fullName });
    if (snapshotState && !keepCounts) Object.assign(snapshotState, { _counters: new Map(counters), unmatched });
  };
  const attempt = (): Attempt => {
    const context = Object.create(null) as object;
    const call = (step: HookOrTest) => callWithin(timers, step, context);
    let hasPassed = false;
    return {
      async run() {
        reset();
        for (const step of test.before) await call(step);
        if (!test.mustFail) await call(test.body);
        else if (
          await call(test.body).then(
            () => true,
            () => false,
          )
        )
          throw new Error('A failing test passed.');
        hasPassed = true;
      },
      async tearDown() {
        await runAll(test.after.map((step) => () => call(step)));
        if (hasPassed && !test.mustFail) checkAssertions(expectStateOf(realm));
      },
    };
  };
  return { attempt, reset };
}
