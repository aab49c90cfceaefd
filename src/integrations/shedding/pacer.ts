import type { Cost } from './cost.ts';

/** The share of the loop's time that deferred work may fill. */
const PACE = 0.99;
/** The same while connections wait, because libuv needs a turn for each. */
const ACCEPTING_PACE = 0.6;
/** What a span has beyond this and twice the work in flight is a stall, unless it happens again. */
const STALL_MS = 25;

/** A request that has started. It adds its measurements to each of `costs`. */
export type StartedRequest = { costs: Cost[]; expectedMs: number; ownMs: number; sharedAtStartMs: number };

/**
 * A handler that first waits for a body or a database looks free when it starts. So that its work does not pile up
 * inside the loop, where it can no longer be rejected, this tracks how much such work is on its way.
 */
export class Pacer {
  /** The work expected of started requests, less the time that the loop has since had to spare. */
  committedMs = 0;
  /** Whether connections seem to be waiting in the kernel. */
  isAccepting = false;
  #inFlight = { count: 0, sumMs: 0, squares: 0 };
  /** A running total of each request's share of the work that ended no response. */
  #sharedMs = 0;
  /** The longest recent span of such work. */
  #longestMs = 0;

  start(costs: Cost[], expectedMs: number): StartedRequest {
    this.committedMs += expectedMs;
    this.#count(expectedMs, 1);
    return { costs, expectedMs, ownMs: 0, sharedAtStartMs: this.#sharedMs };
  }

  /**
   * Returns the job's share of the work that was done while it was in flight.
   *
   * @param maxCreditMs how much finished work may be replaced at once
   */
  end({ expectedMs, sharedAtStartMs }: StartedRequest, maxCreditMs: number): number {
    this.committedMs = Math.max(
      -maxCreditMs,
      this.committedMs - (this.isAccepting ? ACCEPTING_PACE : PACE) * expectedMs,
    );
    this.#count(expectedMs, -1);
    return this.#sharedMs - sharedAtStartMs;
  }

  spare(ms: number): void {
    if (this.committedMs > 0) this.committedMs = Math.max(0, this.committedMs - ms);
  }

  /** Divides work between the requests in flight, as when one resumes and then waits again. */
  share(ms: number): void {
    const { count, sumMs } = this.#inFlight;
    this.#sharedMs += Math.min(ms, STALL_MS + 2 * (sumMs + this.#longestMs)) / Math.max(1, count);
    this.#longestMs = Math.max(this.#longestMs, ms);
  }

  /** The longest job in a busy span, which may hold the deferred work of many requests. */
  longestJobIn(spanMs: number): number {
    const { sumMs, squares } = this.#inFlight;
    return sumMs > 0 ? Math.min(spanMs, Math.max(squares / sumMs, spanMs - 2 * sumMs)) : spanMs;
  }

  /** Some responses never end, so what is in flight must be forgotten in time. */
  fade(factor: number): void {
    const { count, sumMs, squares } = this.#inFlight;
    this.#inFlight = { count: count * factor, sumMs: sumMs * factor, squares: squares * factor };
    this.#longestMs *= factor;
  }

  #count(expectedMs: number, change: 1 | -1): void {
    const inFlight = this.#inFlight;
    inFlight.count = Math.max(0, inFlight.count + change);
    inFlight.sumMs = Math.max(0, inFlight.sumMs + change * expectedMs);
    inFlight.squares = Math.max(0, inFlight.squares + change * expectedMs ** 2);
  }
}
