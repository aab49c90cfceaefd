import { join } from 'node:path';
import { real } from '../node/real.ts';
import { unsupportedNode } from '../node/unsupported.ts';
import { isTestedNode } from '../node/versions.ts';

export interface SelfCheck {
  readonly checked: string[];
  readonly failed: string[];
  /** Native functions that the model would refuse. */
  readonly unknown: string[];
}

const TIMEOUT_MS = 30_000;

let isDone = isTestedNode;
let failure: Error | undefined;

function runSelfCheck(): Error | undefined {
  const { spawnSync } = real.process.getBuiltinModule('node:child_process');
  const { stdout, status, signal } = spawnSync(real.process.execPath, [join(import.meta.dirname, 'self-check.cjs')], {
    encoding: 'utf8',
    env: { ...real.process.env, NODE_OPTIONS: '' },
    timeout: TIMEOUT_MS,
  });
  if (status !== 0) return unsupportedNode(`its self-check ended with ${signal ?? `code ${status}`}`);
  const { checked, failed, unknown } = JSON.parse(stdout) as SelfCheck;
  if (failed.length > 0) return unsupportedNode(`its self-check failed on ${failed.join(', and on ')}`);
  const refused = unknown.length > 0 ? ` These native functions are new, and are refused: ${unknown.join(', ')}.` : '';
  real.process.stderr.write(
    `loopscope: This release was not tested on Node ${process.versions.node}. A self-check found that the model agrees with it on ${checked.join(', ')}.${refused}\n`,
  );
  return undefined;
}

/** On a Node that the model was not tested on, compares the two once, says what it found, and throws if they differ. */
export function checkThisNode(): void {
  if (!isDone) failure = runSelfCheck();
  isDone = true;
  if (failure) throw failure;
}
