import {
  captureStack,
  inspectorCost,
  type Loop,
  type LoopObserver,
  type Operation,
  real,
  type UncertainClock,
} from '../../sim/api/enumerate.ts';
import type { Measurements } from '../protocol.ts';

/** Below this, a measurement says more about the machine's mood than about the script. */
const NOTICEABLE_MS = 25;

const workingMs = () => real.performanceNow() - inspectorCost.realMs;

function cpuMs(): number {
  const { user, system } = real.process.cpuUsage();
  return (user + system) / 1000 - inspectorCost.cpuMs;
}

/**
 * Makes heavy synchronous work take virtual time. The first run measures it; every run then allows for a machine four
 * times as fast or twice as slow.
 */
export class WorkMeter implements LoopObserver {
  readonly measurements: Measurements;
  readonly #isMeasuring: boolean;
  readonly #loop: Loop;
  readonly #clock: UncertainClock;
  /** For each callback, the work that it did before each reading of the clock. */
  readonly #known = new Map<number, [reading: number, ms: number][]>();
  readonly #visits = new Map<number, number>();
  #due: [reading: number, ms: number][] = [];
  #callback: number | undefined;
  #readings = 0;
  #realAt = 0;
  #cpuAt = 0;
  /** Until the script has read the clock or set a timer, as while modules load, nobody could tell. */
  #hasLooked = false;

  constructor(loop: Loop, clock: UncertainClock, measurements: Measurements | undefined) {
    this.#loop = loop;
    this.#clock = clock;
    this.#isMeasuring = !measurements;
    this.measurements = measurements ?? {};
    for (const [name, ms] of Object.entries(this.measurements)) {
      const [callback = NaN, reading = 0] = name.split(' ').map(Number);
      this.#known.set(callback, [...(this.#known.get(callback) ?? []), [reading, ms]]);
    }
    clock.catchUp = () => this.#account(false);
  }

  /** The virtual time for real work on another thread. */
  measured(name: string, ms: number): number {
    return this.#isMeasuring ? (this.measurements[name] = ms) : (this.measurements[name] ?? 0);
  }

  before({ key, kind }: Operation): void {
    // Each beat of an interval is a callback of its own.
    const visit = kind === 'timer' ? (this.#visits.get(key) ?? 0) : 0;
    if (kind === 'timer') this.#visits.set(key, visit + 1);
    this.#begin(key + visit);
  }

  moduleBodyBegins(): void {
    this.#begin(-1);
  }

  #begin(callback: number): void {
    this.#callback = callback;
    this.#readings = 0;
    this.#due = [...(this.#known.get(this.#callback) ?? [])];
    if (!this.#isMeasuring) return;
    this.#realAt = workingMs();
    this.#cpuAt = cpuMs();
  }

  after(): void {
    this.#account(true);
    this.#callback = undefined;
  }

  #account(isEnd: boolean): void {
    if (this.#callback === undefined) return;
    const reading = this.#readings++;
    if (this.#isMeasuring) this.#measure(reading);
    while (this.#due.length > 0 && (isEnd || this.#due[0]![0] <= reading)) {
      const ms = this.#due.shift()![1];
      this.#clock.spend(ms / 4, ms * 2);
      this.#clock.suppose((ms * 3) / 4);
    }
  }

  #measure(reading: number): void {
    const from = this.#realAt;
    this.#realAt = workingMs();
    const hadLooked = this.#hasLooked;
    this.#hasLooked ||= this.#loop.timers.count > 0 || captureStack().frames.length > 0;
    if (this.#realAt - from < NOTICEABLE_MS || (!hadLooked && this.#loop.poll.isQuiet)) return;
    const cpuFrom = this.#cpuAt;
    this.#cpuAt = cpuMs();
    const ms = Math.round(Math.min(this.#realAt - from, this.#cpuAt - cpuFrom));
    if (ms < NOTICEABLE_MS) return;
    this.measurements[`${this.#callback} ${reading}`] = ms;
    this.#due.push([reading, ms]);
  }
}
