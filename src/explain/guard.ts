import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import threads from 'node:worker_threads';
import { type Allow, guardProcess, realDepth } from '../sim/api/enumerate.ts';

export const GUARD_PROGRAM = join(import.meta.dirname, 'explain-guard.cjs');
export const ALLOW_KEY = 'LOOPSCOPE_EXPLAIN_ALLOW';

/** The user's permissions, and the one folder that a script may always write to. */
export function withTemporaryFolder(allow: Allow, folder: string): Allow {
  return allow.writes === true ? allow : { ...allow, writes: [folder, ...(allow.writes || [])] };
}

/** Guards this thread, and every worker that it starts. */
export function guard(allow: Allow, onRefusal: (error: Error) => void): void {
  guardProcess(allow, onRefusal);
  threads.setEnvironmentData(ALLOW_KEY, allow);
  threads.Worker = new Proxy(threads.Worker, {
    construct(target, [file, options]: [unknown, threads.WorkerOptions | undefined], newTarget) {
      // A module hook's own worker, such as a compiler's, is no part of the script.
      if (realDepth > 0) return Reflect.construct(target, [file, options], newTarget) as object;
      const execArgv = ['--require', GUARD_PROGRAM, ...(options?.execArgv ?? [])];
      return Reflect.construct(target, [file, { ...options, execArgv }], newTarget) as object;
    },
  });
  syncBuiltinESMExports();
}
