import { assertionCounts, type ExpectState, snapshots } from './expect-state.ts';
import { msSince, type RunnerState, type RunningTest } from './running-test.ts';

type JestTest = { name: string; timeout?: number; startedAt: number | null };
type JestState = { testTimeout: number; currentlyRunningTest: JestTest | null };

/** A snapshot that differs does not throw. It adds to these. */
function suppressedErrors(stateOf: () => ExpectState): RunnerState {
  const earlier = stateOf().suppressedErrors?.length ?? 0;
  return { beginRun() {}, endRun: () => stateOf().suppressedErrors?.splice(earlier)[0] };
}

export function jestTest(realm: object): RunningTest | undefined {
  if (realm === globalThis) return undefined;
  const key = Object.getOwnPropertySymbols(realm).find((symbol) => symbol.description === 'JEST_STATE_SYMBOL');
  const state = key && (realm as Record<symbol, JestState>)[key];
  const test = state?.currentlyRunningTest;
  if (!test) return undefined;
  return {
    name: test.name,
    timeoutMs: test.timeout || state.testTimeout || Infinity,
    spentMs: msSince(test.startedAt),
    isOver: () => state.currentlyRunningTest !== test,
    // Tests have a `process` of their own, so whatever listens on the real one is Jest's.
    ownsListener: () => true,
    captureState() {
      const stateOf = () => (Reflect.get(realm, Symbol.for('$$jest-matchers-object')) as { state: ExpectState }).state;
      const { snapshotState } = stateOf();
      return [
        suppressedErrors(stateOf),
        assertionCounts(stateOf),
        ...(snapshotState ? [snapshots(snapshotState)] : []),
      ];
    },
  };
}
