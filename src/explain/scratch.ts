import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/** Each line that it reads lists the process groups that are alive. Its input ends when this process does, however. */
const REAPER = `while read -r line; do groups=$line; done; for group in $groups; do kill -9 "-$group"; done; rm -rf -- "$1"`;

interface NodeOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** A file's path. */
  readonly stdin: string | undefined;
  /** From standard output on. */
  readonly stdio: (number | 'pipe')[];
}

/** A script's own children are in its group. */
function killGroup(child: ChildProcess): void {
  try {
    if (HAS_PROCESS_GROUPS && child.pid) process.kill(-child.pid, 'SIGKILL');
    else child.kill('SIGKILL');
  } catch {
    // None of them is left.
  }
}

/** The temporary folder and the processes of one `explain`. None outlives it, even if it is killed. */
export class Scratch implements Disposable {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'loopscope-')));
  readonly #children = new Set<ChildProcess>();
  readonly #reaper = HAS_PROCESS_GROUPS
    ? spawn('/bin/sh', ['-c', REAPER, 'sh', this.folder], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] })
    : undefined;

  constructor() {
    // With no shell there is no reaper, and all else still works.
    this.#reaper?.on('error', () => {}).stdin?.on('error', () => {});
    this.#reaper?.unref();
    for (const signal of SIGNALS) process.on(signal, this.#interrupted);
  }

  readonly #interrupted = (signal: NodeJS.Signals): void => {
    this[Symbol.dispose]();
    process.kill(process.pid, signal);
  };

  /** Starts this Node, in a process group of its own. */
  spawn(args: string[], { env, cwd, stdin, stdio }: NodeOptions): ChildProcess {
    const input = stdin === undefined ? 'ignore' : openSync(stdin, 'r');
    const child = spawn(process.execPath, args, { env, cwd, stdio: [input, ...stdio], detached: HAS_PROCESS_GROUPS });
    if (input !== 'ignore') closeSync(input);
    this.#children.add(child);
    this.#tellReaper();
    return child.on('exit', () => {
      killGroup(child);
      this.#children.delete(child);
      this.#tellReaper();
    });
  }

  #tellReaper(): void {
    this.#reaper?.stdin?.write(`${Array.from(this.#children, ({ pid }) => pid).join(' ')}\n`);
  }

  kill(child: ChildProcess): void {
    if (this.#children.has(child)) killGroup(child);
    for (const stream of child.stdio) stream?.destroy();
  }

  [Symbol.dispose](): void {
    for (const signal of SIGNALS) process.off(signal, this.#interrupted);
    for (const child of this.#children) this.kill(child);
    this.#reaper?.kill('SIGKILL');
    this.#reaper?.stdin?.destroy();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** The script prints as it would into a pipe, and its temporary folder is an empty one. */
export function scriptEnvironment(temporary: string): NodeJS.ProcessEnv {
  const { FORCE_COLOR: _, ...inherited } = process.env;
  return { ...inherited, TMPDIR: temporary, TMP: temporary, TEMP: temporary };
}

/** The script gets the flags that this Node was given, bar the debugger's port. */
export const NODE_FLAGS = process.execArgv.filter((flag) => !flag.startsWith('--inspect'));
