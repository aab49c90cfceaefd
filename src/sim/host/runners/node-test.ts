import { currentNodeTest, type NodeSnapshotFile, type NodeTest, type NodeTestPlan } from '../../node/node-test.ts';
import { AssertionCount } from './assertion-count.ts';
import { checkpoint } from './expect-state.ts';
import { type RunnerState, type RunningTest, sourceOf } from './running-test.ts';

/** `t.plan` may be called only once, and `t.assert` goes on counting in the first plan that it saw. */
function plans(test: NodeTest): RunnerState {
  const outer = test.plan;
  const earlierCount = outer?.actual ?? 0;
  const counter = new AssertionCount();
  let first = outer;
  let current = outer;
  const set = (plan: NodeTestPlan) => void (current = first = Object.assign(first ?? plan, plan));
  return {
    beginRun() {
      current = outer;
      if (outer) outer.actual = earlierCount;
      Object.defineProperty(test, 'plan', { get: () => current, set, configurable: true });
    },
    endRun(hasFailed) {
      Object.defineProperty(test, 'plan', { value: hasFailed ? outer : current, writable: true });
      if (hasFailed || !current) return undefined;
      return counter.check({
        count: current.actual,
        expected: current.expected,
        isOpen: Boolean(outer ?? current.wait),
      });
    },
  };
}

/** Under `--test-update-snapshots` nothing is compared, so each run's snapshots are compared with the first pass's. */
function nodeSnapshots({ root: { harness } }: NodeTest): RunnerState {
  const files = () => [...(harness.snapshotManager?.cache.values() ?? [])];
  const counts = new Map(files().map((file) => [file, checkpoint(file, ['nameCounts'])]));
  let passed: Map<NodeSnapshotFile, Record<string, string>> | undefined;
  return {
    beginRun() {
      for (const file of files()) (counts.get(file) ?? (() => file.nameCounts.clear()))();
    },
    endRun(hasFailed) {
      if (!hasFailed) passed ??= new Map(files().map((file) => [file, { ...file.snapshots }]));
      for (const [file, usual] of passed ?? []) {
        const name = Object.keys(usual).find((key) => file.snapshots[key] !== usual[key]);
        if (name === undefined) continue;
        const message = `The snapshot "${name}" is ${file.snapshots[name]}where an earlier run wrote ${usual[name]}`;
        Object.assign(file.snapshots, usual);
        return new Error(message);
      }
      return undefined;
    },
  };
}

export function nodeTest(): RunningTest | undefined {
  const test = currentNodeTest();
  if (!test || test.signal.aborted) return undefined;
  return {
    name: test.name,
    timeoutMs: test.timeout || Infinity,
    spentMs: Number(process.hrtime.bigint() - test.startTime) / 1e6,
    isOver: () => test.signal.aborted,
    ownsListener: (listener) => sourceOf(listener).includes('rootTest.harness'),
    captureState: () => [plans(test), nodeSnapshots(test)],
  };
}
