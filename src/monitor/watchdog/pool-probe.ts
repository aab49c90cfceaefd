import { access } from 'node:fs';
import { now } from '../clock.ts';
import { DEFAULT_POOL_THREADS } from '../diagnose/pool.ts';
import type { Interval } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { PoolThreads } from './pool-threads.ts';

const MAX_POOL_THREADS = 1024;
/** In a process that uses no CPU, a full pool is one that waits for something, and stays full for long. */
const IDLE_PROBE_MS = 200;

/** As libuv reads it. */
const sizeFrom = (setting: string | undefined) =>
  setting === undefined
    ? DEFAULT_POOL_THREADS
    : Math.min(MAX_POOL_THREADS, Math.max(1, Number.parseInt(setting, 10) || 0));

/** Times a tiny job through the thread pool, which all threads of a process share. */
export class PoolProbe {
  /** When the job now in the pool was submitted. */
  waitingSince: number | null = null;
  readonly #host: SharedState;
  readonly #settingAtStart: string | undefined;
  readonly #onWait: (wait: Interval) => void;
  readonly #threads = new PoolThreads();
  #ticksWithThreads = 0;
  #probedAt = 0;
  #mayProbe = false;
  #stopped = false;

  constructor(host: SharedState, settingAtStart: string | undefined, onWait: (wait: Interval) => void) {
    this.#host = host;
    this.#settingAtStart = settingAtStart;
    this.#onWait = onWait;
  }

  /** The first use of the pool fixes its size, and that use must be the application's. */
  tick(at: number, isIdle: boolean): void {
    this.#mayProbe ||= this.#host.get(SLOT.beforeLoop) === 0 && this.#hasStarted();
    if (!this.#mayProbe || this.#stopped || this.waitingSince !== null) return;
    if (isIdle && at - this.#probedAt < IDLE_PROBE_MS) return;
    this.waitingSince = this.#probedAt = now();
    access('/', () => this.#endWait());
  }

  /** Nothing waits for a pool that is known not to have started. */
  get isUnused(): boolean {
    return !this.#mayProbe && this.#threads.canCount;
  }

  /** Ends the wait in progress, once: the job may still come back while the process is leaving. */
  stop(): void {
    this.#stopped = true;
    this.#endWait();
  }

  /** The pool's size, given the variable's value now. Setting it after the pool has started does nothing. */
  threads(setting: string | undefined): number | null {
    const counted = this.#countThreads();
    if (counted > 0 && this.#threads.isExact) return counted;
    const sizes = [sizeFrom(setting), sizeFrom(this.#settingAtStart)];
    if (sizes[0] === sizes[1]) return sizes[0] as number;
    // Other threads come and go too, so the count may be out by one.
    const [size = null, rival] = sizes.filter((candidate) => Math.abs(candidate - counted) <= 1);
    return rival === undefined ? size : null;
  }

  #countThreads(): number {
    return this.#threads.count(this.#host.get(SLOT.workerThreads));
  }

  #hasStarted(): boolean {
    if (this.#host.get(SLOT.poolUsed) === 1) return true;
    this.#ticksWithThreads = this.#countThreads() > 0 ? this.#ticksWithThreads + 1 : 0;
    // The host counts a worker a moment after its thread has appeared.
    return this.#ticksWithThreads >= (this.#threads.isExact || this.#host.get(SLOT.workerThreads) === 0 ? 1 : 3);
  }

  #endWait(): void {
    const from = this.waitingSince;
    this.waitingSince = null;
    if (from !== null) this.#onWait({ from, to: now() });
  }
}
