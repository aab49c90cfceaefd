import type { ChildProcess } from 'node:child_process';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import spawn from 'cross-spawn';
import { LoopscopeError } from '../model/errors.ts';
import { relaySignals } from './signal-relay.ts';

export type CommandLine = [program: string, ...args: string[]];
export type Ending = { status: number | null; signal: NodeJS.Signals | null };

/** What to start for `run script args` or for `run -- command args`. */
export function commandLineFor([first, ...args]: CommandLine, afterDashes: boolean): CommandLine {
  if (afterDashes && !/\.[cm]?js$/.test(first)) return [first, ...args];
  try {
    createRequire(import.meta.filename).resolve(resolve(first));
  } catch {
    // Yarn 1 and PowerShell drop the dashes, and a bare word that is no script can only be a command.
    if (!/[.\\/]/.test(first)) return [first, ...args];
    const message = `There is no script ${first}. Check the path, or put -- before a command: loopscope run -- npm test`;
    throw new LoopscopeError('LOOPSCOPE_NO_SCRIPT', message);
  }
  return [process.execPath, first, ...args];
}

/**
 * NODE_OPTIONS splits at spaces, and inside double quotes takes a backslash as an escape. Ours comes last, as under Yarn
 * Plug'n'Play it can only be read once Yarn's own preload has run.
 */
export function withPreload(nodeOptions: string | undefined, file: string): string {
  return `${nodeOptions ?? ''} --require "${file.replace(/["\\]/g, '\\$&')}"`.trimStart();
}

/** Runs a command on this process's own input and output, and passes signals on to it. */
export function runCommand(
  [program, ...args]: CommandLine,
  env: NodeJS.ProcessEnv,
  onSpawn?: (child: ChildProcess) => void,
): Promise<Ending> {
  const child = spawn(program, args, { env, stdio: 'inherit' });
  const stopRelaying = relaySignals(child);
  onSpawn?.(child);
  return new Promise<Ending>((ended, failed) => {
    child.on('exit', (status, signal) => ended({ status, signal }));
    child.on('error', (error: NodeJS.ErrnoException) => {
      const message = `Cannot start ${program} (${error.code}). Check that it is installed, executable and on the PATH.`;
      if (child.pid === undefined || error.code === 'ENOENT')
        failed(new LoopscopeError('LOOPSCOPE_NO_COMMAND', message, { cause: error }));
    });
  }).finally(stopRelaying);
}
