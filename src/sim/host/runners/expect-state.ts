// Jest and Vitest keep assertion counts and snapshots in much the same way.
import { isMap } from 'node:util/types';
import { shadow } from '../replace.ts';
import { AssertionCount } from './assertion-count.ts';
import type { RunnerState } from './running-test.ts';

export interface ExpectState {
  assertionCalls: number;
  expectedAssertionsNumber: number | null;
  isExpectingAssertions: boolean;
  snapshotState?: SnapshotState;
  /** Jest's failed snapshots, which do not throw. */
  suppressedErrors?: unknown[];
}

interface MatchOptions {
  isInline?: boolean;
  inlineSnapshot?: string;
  rawSnapshot?: { content?: string };
}

interface SnapshotState {
  _updateSnapshot: string;
  _inlineSnapshots: { snapshot: string }[];
  _rawSnapshots?: { snapshot: string }[];
  match(options: MatchOptions): unknown;
}

/** These decide which stored snapshot a call is compared with. */
const SNAPSHOT_KEYS = ['_counters', '_inlineSnapshotStacks'];
/** These go into the runner's summary, or are written when the file is done. */
const SNAPSHOT_RESULTS = ['added', 'matched', 'unmatched', 'updated', '_inlineSnapshots', '_rawSnapshots'];

/** Returns how to put these fields back as they are now. */
export function checkpoint(target: object, names: readonly string[]): () => void {
  const restorers = names
    .filter((name) => name in target)
    .map((name) => {
      const value: unknown = Reflect.get(target, name);
      if (isMap(value)) {
        const entries = [...value];
        return () => {
          value.clear();
          for (const [key, each] of entries) value.set(key, each);
        };
      }
      const copy = Array.isArray(value) ? [...value] : value;
      return () => Reflect.set(target, name, Array.isArray(copy) ? [...copy] : copy);
    });
  return () => restorers.forEach((restore) => restore());
}

/** `stateOf` gives the state that counts, which under Vitest changes once the test uses an `expect` of its own. */
export function assertionCounts(stateOf: () => ExpectState): RunnerState {
  const { assertionCalls, expectedAssertionsNumber, isExpectingAssertions } = stateOf();
  const isOpen = expectedAssertionsNumber !== null || isExpectingAssertions;
  const counter = new AssertionCount();
  return {
    beginRun: () => void Object.assign(stateOf(), { assertionCalls, expectedAssertionsNumber, isExpectingAssertions }),
    endRun(hasFailed) {
      const state = stateOf();
      const expected = state.expectedAssertionsNumber ?? (state.isExpectingAssertions ? 'some' : undefined);
      return hasFailed ? undefined : counter.check({ count: state.assertionCalls, expected, isOpen });
    },
  };
}

/** The first run that passes may write snapshots, if the runner is set to. Every later run is compared with those. */
export function snapshots(state: SnapshotState): RunnerState {
  const mode = state._updateSnapshot;
  const resetKeys = checkpoint(state, SNAPSHOT_KEYS);
  let restoreResults = checkpoint(state, SNAPSHOT_RESULTS);
  let hasPassed = false;
  /** What each call of that run wrote inline or to a file of its own, where the runner cannot read it back yet. */
  let written: (string | undefined)[] = [];
  let calls = 0;

  function match(inherited: (...args: unknown[]) => unknown, [given]: unknown[]): unknown {
    const options = given as MatchOptions;
    const snapshot = written[calls++];
    if (snapshot !== undefined && hasPassed) {
      const rawSnapshot = options.rawSnapshot && { ...options.rawSnapshot, content: snapshot };
      return inherited({ ...options, inlineSnapshot: snapshot, rawSnapshot });
    }
    const list = options.rawSnapshot ? state._rawSnapshots : state._inlineSnapshots;
    const length = list?.length ?? 0;
    const result = inherited(options);
    if (!hasPassed) written[calls - 1] = list?.[length]?.snapshot;
    return result;
  }

  return {
    beginRun() {
      resetKeys();
      calls = 0;
      if (hasPassed) state._updateSnapshot = 'none';
      else written = [];
      shadow(state, 'match', match);
    },
    endRun(hasFailed) {
      Reflect.deleteProperty(state, 'match');
      state._updateSnapshot = mode;
      if (hasPassed || hasFailed) return restoreResults();
      hasPassed = true;
      restoreResults = checkpoint(state, SNAPSHOT_RESULTS);
    },
  };
}
