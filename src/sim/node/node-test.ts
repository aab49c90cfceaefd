// Finds the running test of `node:test`, which publishes neither its timeout nor its plan.
import { executionAsyncId, executionAsyncResource } from 'node:async_hooks';
import { closureVariable } from './inspector.ts';
import { internalModule, isLoaded } from './modules.ts';
import { unsupportedNode } from './unsupported.ts';

export interface NodeTestPlan {
  expected: number;
  actual: number;
  /** The runner waits for assertions that come after the test's function has ended. */
  wait?: boolean | number;
}

export interface NodeSnapshotFile {
  snapshots: Record<string, string>;
  nameCounts: Map<string, number>;
}

export interface NodeTest {
  plan: NodeTestPlan | null;
  readonly root: { readonly harness: { readonly snapshotManager?: { cache: Map<string, NodeSnapshotFile> } } };
  readonly name: string;
  readonly timeout?: number | null;
  readonly startTime: bigint;
  readonly signal: AbortSignal;
}

const HARNESS = 'internal/test_runner/harness';
let findTest: (() => unknown) | undefined;

/** Newer releases keep the test in an `AsyncLocalStorage`, and older ones in a table of async resources. */
function testFinder(): () => unknown {
  const { testStorage } = internalModule('internal/test_runner/utils');
  if (testStorage) return () => testStorage.getStore();
  try {
    const tests = closureVariable<Map<number, unknown>>(internalModule(HARNESS).test, 'testResources');
    return () => tests.get(executionAsyncId());
  } catch (cause) {
    throw unsupportedNode('node:test no longer shows which test is running', cause);
  }
}

const isStartedTest = (value: unknown): value is NodeTest =>
  typeof (value as Partial<NodeTest> | undefined)?.startTime === 'bigint';

export function currentNodeTest(): NodeTest | undefined {
  if (!findTest && isLoaded(HARNESS)) findTest = testFinder();
  return findTest && [executionAsyncResource(), findTest()].find(isStartedTest);
}
