import fs from 'node:fs';

// Captured at load, so that a test's spies on `fs` do not hear the monitor.
const { closeSync, openSync, readSync } = fs;

/** A thread's CPU time, and its time in the queue for a core. */
export type ThreadTime = { cpuMs: number; runQueueMs: number };

/** Reads a `schedstat` file of Linux. */
export function parseThreadTime(schedstat: string): ThreadTime | undefined {
  const fields = /^(\d+) (\d+) \d+\n$/.exec(schedstat);
  return fields ? { cpuMs: Number(fields[1]) / 1e6, runQueueMs: Number(fields[2]) / 1e6 } : undefined;
}

/** Reads the times of the thread that made it, cheaply enough for each beat. Only Linux tells them. */
export class ThreadTimeReader {
  readonly #buffer = Buffer.alloc(64);
  #descriptor: number | null = null;
  #length = 0;

  constructor() {
    try {
      this.#descriptor = openSync('/proc/thread-self/schedstat', 'r');
    } catch {
      // Every reading is then unknown.
    }
  }

  /** Takes a reading, and leaves it to `latest` to parse, as most are never looked at. */
  read(): this {
    try {
      this.#length =
        this.#descriptor === null ? 0 : readSync(this.#descriptor, this.#buffer, 0, this.#buffer.length, 0);
    } catch {
      // The host has closed it, and the number is no longer ours.
      [this.#descriptor, this.#length] = [null, 0];
    }
    return this;
  }

  get latest(): ThreadTime | undefined {
    return parseThreadTime(this.#buffer.toString('latin1', 0, this.#length));
  }

  close(): void {
    if (this.read().latest && this.#descriptor !== null) closeSync(this.#descriptor);
  }
}
