// What `loopscope test` asks of the processes that it starts.
import { crc32 } from 'node:zlib';
import { LoopscopeError } from '../model/errors.ts';

/** Holds the path of the plan's file. */
export const PLAN_VARIABLE = 'LOOPSCOPE_TEST_PLAN';
/** Names the runner's main process, for its workers. */
export const LAUNCH_VARIABLE = 'LOOPSCOPE_TEST_LAUNCH';

/** The real time that one run may take. */
export const MAX_RUN_MS = 30_000;

export interface Permissions {
  readonly connections: boolean | readonly string[];
  readonly childProcesses: boolean;
  readonly escapes: boolean;
  /** Folders, or anywhere. */
  readonly writes: true | readonly string[];
}

/** What to do with one test. */
export type Task =
  /** Leave it to the runner. With `isUnguarded` it may use the outside, even in a repeat. */
  | { readonly kind: 'real'; readonly isUnguarded?: boolean }
  /** Run it once in the ordinary schedule. With `orReal`, leave it to the runner if that does not pass. */
  | { readonly kind: 'once'; readonly orReal?: boolean }
  | {
      readonly kind: 'search';
      readonly runs?: number;
      readonly timeMs?: number;
      readonly round: number;
      /** Replaces the bounds on latency and on stalls. */
      readonly latenessMs?: number;
    }
  /** Run it once in the schedule of this number, for a test that cannot run twice in one process. */
  | { readonly kind: 'sample'; readonly number: number; readonly steps: number }
  | {
      readonly kind: 'replay';
      readonly replay: string;
      readonly page?: string;
      readonly command?: string;
      /** For the page, as a replay has no passing run to compare with. */
      readonly story?: string;
    };

export interface SuiteOptions {
  /** The project's folder. The files in test ids are relative to it. */
  readonly root: string;
  readonly allow: Permissions;
  readonly seed: number;
  readonly shard?: string;
  readonly maxLatencyMs?: number;
  readonly maxStallMs?: number;
}

export interface Plan extends SuiteOptions {
  /** Of `loopscope test` itself. */
  readonly commandPid: number;
  /** Where each process appends its events. */
  readonly eventFolder: string;
  /** One task for every test, or the task of each test id. Other tests are skipped. */
  readonly tasks: { readonly all: Task } | { readonly byId: Readonly<Record<string, Task>> };
  /** A repeat of the suite: nobody sees the runner's output, and its hooks are held to `allow` too. */
  readonly isRepeat: boolean;
  /** The files that hold the tests of `tasks`, if those are known. */
  readonly files?: readonly string[];
  /** The ids of each of those files' tests in the first pass, for names that hold a port, a date or a temporary path. */
  readonly idsByFile?: Readonly<Record<string, readonly string[]>>;
  /** What the tests see as the temporary folder. */
  readonly temporaryFolder?: string;
  /** Other processes run the same suite now, so only `temporaryFolder` may be changed. */
  readonly isIsolated?: boolean;
}

export const ID_SEPARATOR = ' > ';

export const hashOf = (text: string): string => crc32(text).toString(16).padStart(8, '0');

/** A suite's replay string names the file and the test, ahead of the schedule that `explore` would print. */
export const suiteReplay = (file: string, id: string, schedule: string): string =>
  `lst1.${hashOf(file)}${hashOf(id)}.${schedule}`;

export function parseSuiteReplay(text: string): { fileHash: string; idHash: string; schedule: string } {
  const [, fileHash, idHash, schedule] =
    /^lst1\.([\da-f]{8})([\da-f]{8})\.(ls\d+\..+)$/.exec(text.replaceAll(/[\s'"]/g, '')) ?? [];
  if (fileHash && idHash && schedule) return { fileHash, idHash, schedule };
  throw new LoopscopeError(
    'LOOPSCOPE_BAD_REPLAY',
    'The replay string is not one that loopscope test printed. Copy the whole of it again: it begins with "lst1.".',
  );
}
