import { REQUEST_TABLE_BYTES, RequestTable } from './request-table.ts';

/** Numbers that a watched thread and the watchdog both see. */
export const SLOT = {
  lastBeatAt: 0,
  beatMs: 1,
  thresholdMs: 2,
  /** 1 until the loop first turns. */
  beforeLoop: 3,
  /** 1 while an ES module entry may still be loading inside the loop. */
  entryLoading: 4,
  /** 1 while start-up time is left out of the delay figures. */
  startingUp: 5,
  expectedDepth: 6,
  /** Where callbacks are followed: indexes into PHASES and QUEUES, or -1. */
  phase: 7,
  queue: 8,
  callbackStartedAt: 9,
  /** Ticks and microtasks since the last callback from the loop. */
  ticks: 10,
  microtasks: 11,
  /** The number, in the table of requests, of the one whose code is running. */
  request: 12,
  /** The number of the line that asked for the running callback, or 0. */
  origin: 13,
  /** Since when callbacks have been followed without a break, or 0. */
  followedSince: 21,
  /** Where jobs are watched: 1 once the application has used the thread pool. */
  poolUsed: 20,
  /** The watchdog writes these. */
  poolWaitMs: 14,
  stalls: 15,
  stalledMs: 16,
  statusPort: 17,
  /** The host writes these for the status server: an index into SERVING, and requests rejected so far. */
  serving: 18,
  shed: 19,
  /** The period of this thread's sampler, which depends on the native code that it has loaded. */
  samplingMs: 24,
  /** V8 numbers scripts as it compiles them. The watchdog writes the highest number that it has seen. */
  newestScriptId: 25,
  /** 1 while the monitor itself holds the thread. */
  inOwnWork: 26,
  debuggerOpen: 27,
  /** 1 while the thread has loaded an HTTP server that has not listened yet. */
  mayListen: 28,
  workerThreads: 29,
  heapUsedBytes: 30,
  heapLimitBytes: 31,
  heapGrowthBytesPerMin: 47,
  /** The end of the latest stall that the watchdog has reported. */
  reportedUntil: 46,
} as const;

/** A process is `working` if it is ready with no server, and `undecided` while it may still turn out to be. */
export const SERVING = ['starting', 'listening', 'closing', 'draining', 'undecided', 'working'] as const;

export const FLAG = {
  attached: 0,
  flushed: 1,
  beats: 2,
  statusSettled: 3,
  resampled: 4,
  profilesDropped: 5,
  sourceRead: 6,
  /** How many stalls the watchdog is sampling. */
  stallSamplers: 7,
} as const;

const FLAGS = 16;
const SLOTS = 48;
const BEATS = 4096;
const BEAT_FIELDS = 4;
const BYTES = FLAGS * 4 + (SLOTS + BEATS * BEAT_FIELDS) * 8 + REQUEST_TABLE_BYTES;

/** `idleMs` is the thread's total so far. `lateMs` is NaN for a beat that only marks time, as at start-up. */
export type Beat = { at: number; lateMs: number; idleMs: number; periodMs: number };

/** One watched thread's memory, which the watchdog can read however stuck that thread is. */
export class SharedState {
  readonly buffer: SharedArrayBuffer;
  readonly flags: Int32Array;
  readonly slots: Float64Array;
  readonly requests: RequestTable;
  readonly #beats: Float64Array;

  constructor(buffer = new SharedArrayBuffer(BYTES)) {
    this.buffer = buffer;
    this.flags = new Int32Array(buffer, 0, FLAGS);
    this.slots = new Float64Array(buffer, FLAGS * 4, SLOTS);
    this.#beats = new Float64Array(buffer, FLAGS * 4 + SLOTS * 8, BEATS * BEAT_FIELDS);
    this.requests = new RequestTable(buffer, BYTES - REQUEST_TABLE_BYTES);
  }

  get(slot: number): number {
    return this.slots[slot] as number;
  }

  signal(flag: number): void {
    Atomics.store(this.flags, flag, 1);
    Atomics.notify(this.flags, flag);
  }

  /** Wraps like an Int32, so compare counts by subtracting with `| 0`. */
  get beatCount(): number {
    return Atomics.load(this.flags, FLAG.beats);
  }

  addBeat(at: number, lateMs: number, idleMs: number): void {
    const start = (this.beatCount & (BEATS - 1)) * BEAT_FIELDS;
    this.#beats[start] = at;
    this.#beats[start + 1] = lateMs;
    this.#beats[start + 2] = idleMs;
    this.#beats[start + 3] = this.get(SLOT.beatMs);
    this.slots[SLOT.lastBeatAt] = at;
    Atomics.add(this.flags, FLAG.beats, 1);
  }

  /** The beats up to `count`, newest first, as far back as they are kept. */
  *recentBeats(count = this.beatCount): Generator<Beat> {
    // The oldest few may be overwritten while they are read.
    for (let age = 1; age < BEATS - 64; age++) {
      const start = ((count - age) & (BEATS - 1)) * BEAT_FIELDS;
      const at = this.#beats[start];
      if (!at) return;
      const field = (index: number) => this.#beats[start + index] as number;
      yield { at, lateMs: field(1), idleMs: field(2), periodMs: field(3) };
    }
  }

  /** How overdue the next beat is. */
  lateMs(at: number): number {
    return Math.max(0, at - this.get(SLOT.lastBeatAt) - this.get(SLOT.beatMs));
  }
}
