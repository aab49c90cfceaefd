import { access, readdirSync } from 'node:fs';
import { now } from '../clock.ts';
import { DEFAULT_POOL_THREADS } from '../diagnose/pool.ts';
import type { Interval } from '../messages.ts';

/** After this long with its loop running, an application is not going to set UV_THREADPOOL_SIZE. */
const SETTLED_MS = 3000;
const MAX_POOL_THREADS = 1024;

function threadCount(): number | null {
  try {
    return readdirSync('/proc/self/task').length;
  } catch {
    return null;
  }
}

/** As libuv reads it. */
const sizeFrom = (setting: string | undefined) =>
  setting === undefined
    ? DEFAULT_POOL_THREADS
    : Math.min(MAX_POOL_THREADS, Math.max(1, Number.parseInt(setting, 10) || 0));

/** Times a tiny job through the thread pool, which all threads of a process share. */
export class PoolProbe {
  /** When the job now in the pool was submitted. */
  waitingSince: number | null = null;
  readonly #settingAtStart: string | undefined;
  readonly #onWait: (wait: Interval) => void;
  #threadsBefore: number | null = null;
  #threadsAdded = 0;
  #loopRunningAt: number | undefined;
  #mayProbe = false;
  #stopped = false;

  constructor(settingAtStart: string | undefined, onWait: (wait: Interval) => void) {
    this.#settingAtStart = settingAtStart;
    this.#onWait = onWait;
  }

  /** The first use of the pool fixes its size, so wait until the application has used it, or has had the time to. */
  tick(at: number, loopIsRunning: boolean, isKnownUsed: boolean): void {
    if (!this.#mayProbe) {
      if (loopIsRunning) this.#loopRunningAt ??= at;
      const threads = threadCount();
      this.#threadsBefore ??= threads;
      this.#threadsAdded = (threads ?? 0) - (this.#threadsBefore ?? 0);
      const isPoolStarted = isKnownUsed || this.#settingAtStart !== undefined || this.#threadsAdded >= 2;
      this.#mayProbe = loopIsRunning && (isPoolStarted || at - (this.#loopRunningAt ?? at) > SETTLED_MS);
    }
    if (!this.#mayProbe || this.#stopped || this.waitingSince !== null) return;
    this.waitingSince = now();
    access('/', () => this.#endWait());
  }

  /** Ends the wait in progress, once: the job may still come back while the process is leaving. */
  stop(): void {
    this.#stopped = true;
    this.#endWait();
  }

  #endWait(): void {
    const from = this.waitingSince;
    this.waitingSince = null;
    if (from !== null) this.#onWait({ from, to: now() });
  }

  /** The pool's size, given the variable's value now. Setting it after the pool has started does nothing. */
  threads(setting: string | undefined): number | null {
    const sizes = [sizeFrom(setting), sizeFrom(this.#settingAtStart)];
    if (sizes[0] === sizes[1]) return sizes[0] as number;
    // Other threads come and go too, so the count may be out by one.
    const [size = null, rival] = sizes.filter((candidate) => Math.abs(candidate - this.#threadsAdded) <= 1);
    return rival === undefined ? size : null;
  }
}
