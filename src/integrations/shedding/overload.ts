import { MIN_SAMPLE } from './cost.ts';

const MIN_INTERVAL_MS = 50;
const MAX_INTERVAL_MS = 500;
/** Between a load that clears a backlog in good time (0.7) and one that never does (1). */
const BREAK_EVEN_LOAD = 0.85;
/** A burst counts as one interval at this load, however large it is. */
const MAX_LOAD = 2;
/** Just under three intervals at `MAX_LOAD`. */
const EVIDENCE_TO_START = 3.4;
const EVIDENCE_TO_STOP = 1.5;
/** Arrivals for each start, above which a queue counts as rising. */
const RISING_LOAD = 1.45;

/**
 * Tells overload from a backlog that will clear. Both mean long waits, but after a stall or a burst requests
 * arrive more slowly than they can be served. Starting and stopping are cumulative-sum tests on that ratio.
 */
export class Overload {
  active = false;
  /** Gathered for leaving the present state. */
  #evidence = 0;
  #since = 0;
  #arrived = 0;
  #slow = false;
  #rise = 0;

  /** An early sign, wrong too often to reject anything by. It passes after a few starts. */
  get suspected(): boolean {
    return this.#rise >= MIN_SAMPLE / 2;
  }

  arrived(): void {
    this.#arrived++;
    this.#rise = Math.min(this.#rise + 1, MIN_SAMPLE);
  }

  started(): void {
    this.#rise = Math.max(this.#rise - RISING_LOAD, 0);
  }

  /** Some request waited too long. */
  slow(): void {
    this.#slow = true;
  }

  reset(now: number): void {
    this.#enter(false);
    this.#startInterval(now);
  }

  /** @param behind the kernel may hold requests that have not been counted yet */
  review(now: number, costMs: number, behind: boolean): void {
    const elapsed = now - this.#since;
    if (elapsed < (behind ? MAX_INTERVAL_MS : MIN_INTERVAL_MS)) return;
    if (costMs === 0) return this.reset(now);
    const capacity = elapsed / costMs;
    if (capacity < MIN_SAMPLE && this.#arrived < MAX_LOAD * MIN_SAMPLE) return;
    const sample = Math.max(MIN_INTERVAL_MS / costMs, MIN_SAMPLE);

    if (this.active) {
      this.#evidence = Math.max(0, this.#evidence + (capacity - this.#arrived) / sample);
      if (this.#evidence >= EVIDENCE_TO_STOP) this.#enter(false);
    } else {
      const excess = Math.min((this.#arrived - BREAK_EVEN_LOAD * capacity) / sample, MAX_LOAD - BREAK_EVEN_LOAD);
      this.#evidence = Math.min(Math.max(0, this.#evidence + excess), EVIDENCE_TO_START);
      if (this.#slow && this.#evidence === EVIDENCE_TO_START) this.#enter(true);
    }
    this.#startInterval(now);
  }

  #enter(active: boolean): void {
    this.active = active;
    this.#evidence = 0;
  }

  #startInterval(now: number): void {
    this.#since = now;
    this.#arrived = 0;
    this.#slow = false;
  }
}
