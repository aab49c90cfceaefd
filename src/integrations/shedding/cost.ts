/** Fewer requests than this say little about a cost or a rate. */
export const MIN_SAMPLE = 8;
const SAMPLE_MS = 100;
const SAMPLES_KEPT = 3;
const MEMORY_MS = 1000;

export type Turn = {
  elapsedMs: number;
  busyMs: number;
  /** The part of `busyMs` that was not spent starting queued requests. */
  otherMs: number;
  started: number;
  /** Responses sent, not counting rejections. */
  finished: number;
};

/** Learns how much of the loop's time a request takes, including work that lands in later turns. */
export class Cost {
  /** The median of three samples, or the least around long turns, so that a stall does not count. 0 until there are two. */
  perRequestMs = 0;
  /** The shortest recent turn: work that goes on however many requests are rejected. */
  backgroundMs: number;

  readonly #longTurnMs: number;
  #nextBackgroundMs: number;
  #backgroundAgeMs = 0;
  #sinceLongTurnMs = Infinity;
  #samples: number[] = [];
  #sample = { elapsedMs: 0, busyMs: 0, started: 0, finished: 0 };

  constructor(longTurnMs: number) {
    this.#longTurnMs = longTurnMs;
    this.backgroundMs = this.#nextBackgroundMs = 2 * longTurnMs;
  }

  /** Whether work outside the gate's slices has made a turn long of late. */
  get lumpy(): boolean {
    return this.#sinceLongTurnMs < MEMORY_MS;
  }

  turnEnded({ elapsedMs, busyMs, otherMs, started, finished }: Turn): void {
    this.#trackBackground(elapsedMs, otherMs);
    this.#sinceLongTurnMs = otherMs - this.backgroundMs > this.#longTurnMs ? 0 : this.#sinceLongTurnMs + elapsedMs;

    const sample = this.#sample;
    sample.elapsedMs += elapsedMs;
    sample.busyMs += busyMs - this.backgroundMs;
    sample.started += started;
    sample.finished += finished;
    // Work that lands in lumps belongs to the requests that finish, not to those that have just started.
    const requests = this.lumpy ? sample.finished : Math.max(sample.started, sample.finished);
    if (requests < MIN_SAMPLE || sample.elapsedMs < SAMPLE_MS) return;
    this.#samples = [...this.#samples, sample.busyMs / requests].slice(-SAMPLES_KEPT);
    const [least, second] = this.#samples.toSorted((a, b) => a - b);
    const cautious = this.lumpy || this.#samples.length < SAMPLES_KEPT;
    if (least !== undefined && second !== undefined) this.perRequestMs = cautious ? least : second;
    this.#sample = { elapsedMs: 0, busyMs: 0, started: 0, finished: 0 };
  }

  #trackBackground(elapsedMs: number, otherMs: number): void {
    this.#backgroundAgeMs += elapsedMs;
    if (this.#backgroundAgeMs > MEMORY_MS) {
      this.backgroundMs = this.#nextBackgroundMs;
      this.#nextBackgroundMs = 2 * this.#longTurnMs;
      this.#backgroundAgeMs = 0;
    }
    this.#nextBackgroundMs = Math.min(this.#nextBackgroundMs, otherMs);
    this.backgroundMs = Math.min(this.backgroundMs, otherMs);
  }
}
