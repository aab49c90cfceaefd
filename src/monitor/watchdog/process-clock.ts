import { now } from '../clock.ts';
import { overlapMs } from '../diagnose/diagnosis.ts';
import type { Freeze } from '../diagnose/suspension.ts';
import type { Interval } from '../messages.ts';
import { ThreadTimeReader } from '../thread-time.ts';
import { CpuLimit } from './cpu-limit.ts';

const FREEZE_MS = 15;
const KEPT = 1000;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Notices when the whole process did not run: the watchdog, which has nothing to block on, was late too. */
export class ProcessClock {
  readonly tickMs: number;
  readonly limit = new CpuLimit();
  readonly freezes: Freeze[] = [];
  readonly #ticks: (Interval & { cpuMs: number })[] = [];
  readonly #threadTime = new ThreadTimeReader();
  readonly #queuedMs = () => this.#threadTime.read().latest?.runQueueMs ?? 0;
  #queuedBeforeMs = this.#queuedMs();
  #at = now();
  #cpuMs = cpuMs();
  #throttles = this.limit.throttles();

  constructor(tickMs: number) {
    this.tickMs = tickMs;
  }

  tick(): number {
    const tick = { from: this.#at, to: now(), cpuMs: cpuMs() - this.#cpuMs };
    this.#at = tick.to;
    this.#cpuMs += tick.cpuMs;
    keep(this.#ticks, tick);
    const queuedMs = this.#queuedMs() - this.#queuedBeforeMs;
    this.#queuedBeforeMs += queuedMs;
    const gapMs = tick.to - tick.from;
    if (gapMs < this.tickMs + FREEZE_MS) return tick.to;
    const throttles = this.limit.throttles();
    const throttled = throttles > this.#throttles;
    this.#throttles = throttles;
    // With CPU used throughout, the watchdog was only busy or kept waiting by this process's other threads.
    const cause = throttled ? 'throttled' : queuedMs > (gapMs - this.tickMs) / 2 ? 'queued' : 'suspended';
    if (throttled || tick.cpuMs < gapMs / 2) keep(this.freezes, { from: tick.from, to: tick.to, cause });
    return tick.to;
  }

  /** The CPU that the process used during the last tick, where 1 is a whole core. */
  get lastCpuShare(): number {
    const tick = this.#ticks.at(-1);
    return tick ? tick.cpuMs / (tick.to - tick.from) : 1;
  }

  /** How many times the watchdog's loop went round. */
  ticksIn({ from, to }: Interval): number {
    return this.#ticks.filter((tick) => tick.to > from && tick.to < to && tick.to - tick.from > this.tickMs / 2).length;
  }

  cpuMsIn(interval: Interval): number {
    const known = this.#ticks.filter((tick) => overlapMs(tick, interval) > 0);
    const knownMs = known.reduce((total, tick) => total + tick.to - tick.from, 0);
    const used = known.reduce((total, tick) => total + tick.cpuMs, 0);
    return knownMs > 0 ? (used / knownMs) * (interval.to - interval.from) : interval.to - interval.from;
  }
}

function keep<T>(list: T[], item: T): void {
  if (list.push(item) > KEPT * 2) list.splice(0, KEPT);
}
