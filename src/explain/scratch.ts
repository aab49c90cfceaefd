import type { ChildProcess } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** The temporary folder and the processes of one `explain`. None outlives it, even if it is interrupted. */
export class Scratch implements Disposable {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'loopscope-')));
  readonly #children = new Set<ChildProcess>();

  constructor() {
    for (const signal of SIGNALS) process.on(signal, this.#interrupted);
  }

  readonly #interrupted = (signal: NodeJS.Signals): void => {
    this[Symbol.dispose]();
    process.kill(process.pid, signal);
  };

  adopt(child: ChildProcess): void {
    this.#children.add(child.on('exit', () => this.#children.delete(child)));
  }

  kill(child: ChildProcess): void {
    child.kill('SIGKILL');
    for (const stream of child.stdio) stream?.destroy();
  }

  [Symbol.dispose](): void {
    for (const signal of SIGNALS) process.off(signal, this.#interrupted);
    for (const child of this.#children) this.kill(child);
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
