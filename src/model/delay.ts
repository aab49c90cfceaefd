import type { Delay } from './recording.ts';

const STEPS = [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8];

/** Upper bounds from 0.1 ms to a day. They are fixed, so that histograms from anywhere can be added up. */
export const BUCKET_BOUNDS_MS: readonly number[] = Array.from({ length: 9 }, (_, decade) =>
  STEPS.map((step) => (step * 100 * 10 ** decade) / 1000),
).flat();

function bucketOf(ms: number): number {
  let index = 0;
  while (index < BUCKET_BOUNDS_MS.length - 1 && ms > (BUCKET_BOUNDS_MS[index] as number)) index++;
  return index;
}

export const roundMs = (ms: number): number => Math.round(ms * 100) / 100;

/** Adds up how late the loop was. An empty tally reads 0 everywhere. */
export class DelayTally {
  #counts = new Float64Array(BUCKET_BOUNDS_MS.length);
  #count = 0;
  #sum = 0;
  #sumOfSquares = 0;
  #min = Number.POSITIVE_INFINITY;
  #max = 0;

  record(ms: number): void {
    this.#addToBucket(ms, 1);
    this.#count++;
    this.#sum += ms;
    this.#sumOfSquares += ms * ms;
    this.#min = Math.min(this.#min, ms);
    this.#max = Math.max(this.#max, ms);
  }

  /**
   * Records a beat that came `lateMs` late, weighted by time. Work that arrives while the loop is held waits for the
   * rest of the hold, so the beat also stands for the beats that it displaced, whose waits run evenly down to 0.
   */
  recordGap(lateMs: number, beatMs: number): void {
    this.record(lateMs);
    const displaced = Math.floor(lateMs / beatMs);
    if (displaced === 0) return;
    const countAbove = (boundMs: number) =>
      Math.max(0, Math.min(displaced, Math.ceil((lateMs - boundMs) / beatMs) - 1));
    let remaining = displaced;
    for (let index = 0; remaining > 0; index++) {
      const isLast = index === BUCKET_BOUNDS_MS.length - 1;
      const above = isLast ? 0 : countAbove(BUCKET_BOUNDS_MS[index] as number);
      this.#counts[index] = (this.#counts[index] as number) + remaining - above;
      remaining = above;
    }
    const mean = lateMs - (beatMs * (displaced + 1)) / 2;
    this.#count += displaced;
    this.#sum += mean * displaced;
    this.#sumOfSquares += (mean ** 2 + (beatMs ** 2 * (displaced ** 2 - 1)) / 12) * displaced;
    this.#min = Math.min(this.#min, lateMs - displaced * beatMs);
  }

  merge(delay: Delay): void {
    if (delay.count === 0) return;
    for (const [boundMs, count] of delay.buckets) this.#addToBucket(boundMs, count);
    this.#count += delay.count;
    this.#sum += delay.meanMs * delay.count;
    this.#sumOfSquares += (delay.stddevMs ** 2 + delay.meanMs ** 2) * delay.count;
    this.#min = Math.min(this.#min, delay.minMs);
    this.#max = Math.max(this.#max, delay.maxMs);
  }

  read(): Delay {
    const count = this.#count;
    const mean = count ? this.#sum / count : 0;
    return {
      count,
      minMs: count ? roundMs(this.#min) : 0,
      meanMs: roundMs(mean),
      maxMs: roundMs(this.#max),
      stddevMs: count ? roundMs(Math.sqrt(Math.max(0, this.#sumOfSquares / count - mean * mean))) : 0,
      p50Ms: this.#percentile(0.5),
      p90Ms: this.#percentile(0.9),
      p99Ms: this.#percentile(0.99),
      buckets: BUCKET_BOUNDS_MS.flatMap((bound, index) => {
        const inBucket = this.#counts[index];
        return inBucket ? [[bound, inBucket] as [number, number]] : [];
      }),
    };
  }

  #addToBucket(ms: number, count: number): void {
    const index = bucketOf(ms);
    this.#counts[index] = (this.#counts[index] as number) + count;
  }

  /** The upper bound of the bucket, so at most a third above the true value. */
  #percentile(share: number): number {
    let remaining = this.#count * share;
    const index = this.#counts.findIndex((count) => (remaining -= count) <= 0);
    return roundMs(Math.min(BUCKET_BOUNDS_MS[index] ?? this.#max, this.#max));
  }
}
