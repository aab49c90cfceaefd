// What `explain` and `learn` share before a search starts: the script, and the default guards and bounds.
import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { LoopscopeError } from '../model/errors.ts';
import { DEFAULT_STALL_MS } from '../sim/api/enumerate.ts';
import type { ExplainPlan } from './explain.ts';

export const DEFAULT_PLAN = {
  args: [],
  latencies: {},
  stallMs: DEFAULT_STALL_MS,
  seed: 0,
  allow: { writes: false, childProcesses: false, connections: false },
  maxCallbacks: 100_000,
  timeoutMs: 5000,
  maxSchedules: 100_000,
  maxSearchMs: 10_000,
  maxTraces: 200,
  verifyRuns: 0,
} satisfies Omit<ExplainPlan, 'script' | 'epochMs'>;

/** It may be a loader, such as tsx. */
const hasPreload = () =>
  /(^|\s)(--import|--(experimental-)?loader|--require|-r)\b/.test(
    [process.env.NODE_OPTIONS, ...process.execArgv].join(' '),
  );

/** The real path of a script that this Node can run. */
export function findScript(name: string): string {
  if (!statSync(name, { throwIfNoEntry: false })?.isFile()) {
    throw new LoopscopeError('LOOPSCOPE_NO_SCRIPT', `There is no file at ${resolve(name)}. Give the path of a script.`);
  }
  if (/\.[cm]?ts$/.test(name) && !process.features.typescript && !hasPreload()) {
    const message = `Node ${process.versions.node} does not run TypeScript. Use Node 22.18 or later, or compile the script first.`;
    throw new LoopscopeError('LOOPSCOPE_NO_TYPESCRIPT', message);
  }
  return realpathSync(name);
}
