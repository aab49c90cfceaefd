const MIN_MEMORY_MS = 1000;
/** The memory also spans this many of the largest samples. */
const MEMORY_SAMPLES = 8;
/** The weight, in samples, that an earlier backlog has in a new one. */
const PRIOR_WEIGHT = 2;
/** A sample is an outlier if it is this many times the largest, until another comes as close to it. */
const OUTLIER_FACTOR = 4;
/** Below this, a weight is rounding error. */
const MIN_WEIGHT = 1e-6;
/** The guess at deferred work until some responses have ended, and how long it holds for a route that ends none. */
const GUESS_MS = 5;
const GUESS_FOR_MS = 250;

/** The mean of recent durations. A sample's weight fades with time. */
export class RecentMean {
  updatedAt = 0;
  /** The largest recent sample, which fades likewise. */
  largest = 0;
  #sum = 0;
  #weight = 0;
  /** A sample far above all before it: what it adds to the sum, and its weight. */
  #outlierSum = 0;
  #outlierWeight = 0;

  get isKnown(): boolean {
    return this.#weight > 0;
  }

  get mean(): number {
    return this.isKnown ? this.#sum / this.#weight : 0;
  }

  /** Without the outlier, which may be a stall that had nothing to do with the request. */
  get trimmedMean(): number | undefined {
    const weight = this.#weight - this.#outlierWeight;
    return weight > MIN_WEIGHT ? Math.max(0, this.#sum - this.#outlierSum) / weight : undefined;
  }

  add(ms: number, now: number): void {
    const factor = Math.exp((this.updatedAt - now) / Math.max(MIN_MEMORY_MS, MEMORY_SAMPLES * this.largest));
    this.#scale(factor);
    this.largest *= factor;
    this.updatedAt = now;
    this.#sum += ms;
    this.#weight++;
    if (ms > OUTLIER_FACTOR * this.largest) [this.#outlierSum, this.#outlierWeight] = [ms, 1];
    else if (ms * OUTLIER_FACTOR > this.largest) [this.#outlierSum, this.#outlierWeight] = [0, 0];
    this.largest = Math.max(this.largest, ms);
  }

  /** Keeps the mean as a first guess that a few new samples outweigh. */
  loosen(): void {
    if (this.#weight > PRIOR_WEIGHT) this.#scale(PRIOR_WEIGHT / this.#weight);
  }

  #scale(factor: number): void {
    this.#sum *= factor;
    this.#weight *= factor;
    this.#outlierSum *= factor;
    this.#outlierWeight *= factor;
  }
}

/** How much of the loop's time a request takes. */
export class Cost {
  /** Until the handler first waits for something. */
  readonly start = new RecentMean();
  /** From then until the response ends. */
  readonly deferred = new RecentMean();

  #guessedSince: number | undefined;

  /** The deferred work to expect of a request that starts now. */
  expectedDeferredMs(now: number): number {
    return this.deferred.trimmedMean ?? (now - (this.#guessedSince ??= now) < GUESS_FOR_MS ? GUESS_MS : 0);
  }

  get largestMs(): number {
    return Math.max(this.start.largest, this.deferred.largest);
  }

  /** The cost without an outlier, where there are enough samples to leave one out. */
  get usualMs(): number {
    return (this.start.trimmedMean ?? this.start.mean) + (this.deferred.trimmedMean ?? this.deferred.mean);
  }

  get totalMs(): number {
    return this.start.mean + this.deferred.mean;
  }

  loosen(): void {
    this.start.loosen();
    this.deferred.loosen();
  }
}
