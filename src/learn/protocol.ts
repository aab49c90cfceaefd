// What the page of `learn` and its server say to each other. A request is JSON, and its answer one JSON reply a line.
import type { Finding } from '../model/finding.ts';
import type { Lesson } from '../model/lesson.ts';
import type { OrderData } from '../viewer/order/data.ts';

export const MAX_SOURCE_LENGTH = 500_000;
export const VERIFY_RUNS = 20;
/** Well above a cold start of Node's own code, so that a stall in a lesson is the lesson's. */
export const STALL_THRESHOLD_MS = 100;

/** What the page is served with. */
export type LearnData = {
  nodeVersion: string;
  runsTypeScript: boolean;
  /** The script that was given on the command line. */
  followed?: { name: string; path: string; source: string };
};

/** `explain` finds every order, `verify` also tries real Node, and `run` looks for stalls. */
export const TASKS = ['explain', 'verify', 'run'] as const;
export type LearnTask = (typeof TASKS)[number];

export type Script = Pick<Lesson, 'name' | 'source' | 'latencies'> & {
  /** It is the followed file, or an edit of it. */
  isFollowed?: boolean;
};

export type ScriptStall = Pick<Finding, 'durationMs' | 'route' | 'advice' | 'native'> & {
  /** In the script, if it has one there. */
  line: number | undefined;
};

/** One run under `loopscope run`. `report` is what that command prints. */
export type WatchedRun = { stdout: string[]; exitCode: number; report: string; stalls: ScriptStall[] };

export type Reply =
  /** The first is sent as soon as the ordinary order is known, unless that is the only one. */
  | { type: 'orders'; data: OrderData; isFinal: boolean }
  | { type: 'run'; run: WatchedRun }
  | { type: 'progress'; text: string }
  | { type: 'file'; source: string }
  | { type: 'failure'; code?: string; message: string };
