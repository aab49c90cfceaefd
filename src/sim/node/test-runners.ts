// What `loopscope test` needs of the private parts of test runners. It states the shapes that it uses.
import { closureVariable } from './inspector.ts';
import { loadModule, requireMembers } from './loader.ts';

export const nodeTestClasses = <Class>() =>
  requireMembers('node:test', loadModule('internal/test_runner/test'), 'Test Suite') as { Test: Class; Suite: Class };

/** Node 20 has no snapshots. */
export function nodeSnapshotManager<Class>(): Class | undefined {
  if (Number.parseInt(process.versions.node, 10) < 22) return undefined;
  return (loadModule('internal/test_runner/snapshot') as { SnapshotManager: Class }).SnapshotManager;
}

/** `closure` is any function from the module that runs Vitest's tests. */
export const vitestVariable = <Value>(closure: object, name: 'runner' | 'runTest'): Value =>
  closureVariable<Value>(closure, name);
