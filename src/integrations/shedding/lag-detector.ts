import type { GateLoop } from './loop.ts';

const CHECK_EVERY_MS = 1;

/** Notices that the loop has fallen behind. Every request pays for this, so most only read the clock. */
export class LagDetector {
  /** How long the loop was busy between the last two checks. */
  busyMs = 0;

  readonly #loop: GateLoop;
  readonly #limitMs: number;
  #checkedAt = 0;
  #idleMs = 0;
  #accepted = 0;
  /** When this turn's first check ran, while the turn is being timed. */
  #turnStart: number | undefined;
  /** When the kernel last had no connection waiting. libuv accepts only one in a turn. */
  #caughtUpAt = 0;

  constructor(limitMs: number, loop: GateLoop) {
    this.#loop = loop;
    this.#limitMs = limitMs;
    this.reset();
  }

  reset(): void {
    this.#checkedAt = this.#caughtUpAt = this.#loop.now();
    this.#idleMs = this.#loop.idleMs();
    this.#turnStart = undefined;
  }

  /** Whether a turn has been long, or connections have been waiting behind short ones. */
  isBehind(): boolean {
    const now = this.#loop.now();
    if (now - this.#checkedAt < CHECK_EVERY_MS) return false;
    const sleptMs = this.#loop.idleMs() - this.#idleMs;
    this.busyMs = now - this.#checkedAt - sleptMs;
    this.#checkedAt = now;
    this.#idleMs += sleptMs;
    if (sleptMs > 0) {
      this.#caughtUpAt = now;
      this.#turnStart = undefined;
    } else if (this.#turnStart === undefined) {
      this.#turnStart = now;
      this.#loop.setImmediate(this.#endTurn).unref();
    }
    return Math.max(this.busyMs, now - (this.#turnStart ?? now), now - this.#caughtUpAt) > this.#limitMs;
  }

  readonly #endTurn = (): void => {
    const accepted = this.#loop.accepted();
    if (accepted === this.#accepted) this.#caughtUpAt = this.#loop.now();
    this.#accepted = accepted;
    this.#turnStart = undefined;
  };
}
