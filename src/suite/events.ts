// What the processes of a suite tell `loopscope test`. Each thread appends lines of JSON to a file of its own.
import { closeSync, fstatSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Trigger } from '../sim/search/trigger.ts';

export type RunnerName = 'node:test' | 'Mocha' | 'Jest' | 'Vitest';

/** How to start a runner again, without the scripts around it. */
export interface Launch {
  readonly runner: RunnerName;
  readonly execPath: string;
  readonly execArgv: readonly string[];
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

export interface TestIdentity {
  /** The same in every process, and on every machine. */
  readonly id: string;
  readonly name: string;
  /** Relative to the project's folder. */
  readonly file: string;
  /** For a subtest of node:test, the id of the test that it runs within. */
  readonly within?: string;
}

/** Something that a test needs and may not have. `target` is a `host:port`, a socket's path or a folder. */
export interface Need {
  readonly permission: 'connections' | 'childProcesses' | 'writes' | 'escapes';
  readonly target?: string;
}

/** How a test fared on the virtual loop. */
export type VirtualResult = { readonly runs: number } & (
  | {
      readonly kind: 'passed';
      readonly schedules: number;
      readonly isComplete: boolean;
      readonly incompleteBecause?: string;
      /** For a single run: how many choices it had, and a hash of its answers. */
      readonly steps?: number;
      readonly fingerprint?: number;
    }
  | {
      readonly kind: 'race';
      readonly message: string;
      readonly story: string;
      readonly schedule: string;
      readonly trigger: Trigger;
      readonly isBestEffort: boolean;
      readonly page?: string;
      /** The ids of the subtests that failed. */
      readonly failedWithin?: readonly string[];
    }
  /** It failed in every order tried, or its second run failed for what the first had left, or a replay diverged. */
  | { readonly kind: 'failed' | 'unrepeatable' | 'diverged'; readonly message: string; readonly schedule?: string }
  /** The virtual loop could not or may not run it. */
  | { readonly kind: 'stopped'; readonly message: string; readonly needs: readonly Need[] }
);

export type SuiteEvent =
  | { readonly type: 'launch'; readonly launch: Launch }
  /** The runner means to run it. */
  | { readonly type: 'found'; readonly test: TestIdentity }
  /** The runner's own verdict. */
  | {
      readonly type: 'ended';
      readonly id: string;
      readonly state: 'passed' | 'failed' | 'skipped';
      readonly message?: string;
    }
  /** It is on the virtual loop. Repeated as a sign of life. */
  | { readonly type: 'running'; readonly id: string }
  | { readonly type: 'explored'; readonly id: string; readonly result: VirtualResult }
  /** Code on the real loop used something outside: the test `id`, or else a file's set-up. */
  | { readonly type: 'used'; readonly need: Need; readonly file?: string; readonly id?: string }
  /** A file's set-up was refused something, or failed. */
  | { readonly type: 'trouble'; readonly file?: string; readonly message: string; readonly needs: readonly Need[] };

export type StampedEvent = SuiteEvent & {
  /** The runner's main process, if it is known. */
  readonly launchId: string;
  /** The thread that wrote it. */
  readonly source: string;
  readonly atMs: number;
};

const NEWLINE = 10;

/** Reads what has been appended to a folder's files since the last call. */
export class EventReader {
  readonly #folder: string;
  readonly #offsets = new Map<string, number>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  read(): StampedEvent[] {
    return readdirSync(this.#folder).flatMap((name) => this.#readFile(name));
  }

  #readFile(name: string): StampedEvent[] {
    const offset = this.#offsets.get(name) ?? 0;
    const fd = openSync(join(this.#folder, name), 'r');
    const bytes = Buffer.alloc(fstatSync(fd).size - offset);
    readSync(fd, bytes, 0, bytes.length, offset);
    closeSync(fd);
    const whole = bytes.lastIndexOf(NEWLINE) + 1;
    this.#offsets.set(name, offset + whole);
    const lines = bytes.toString('utf8', 0, whole).split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as StampedEvent);
  }
}
