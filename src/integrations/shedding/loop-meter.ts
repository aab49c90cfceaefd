import type { Cost } from './cost.ts';
import type { GateLoop } from './loop.ts';
import { type StartedRequest, Pacer } from './pacer.ts';

/** Work counts as background once this many turns in a row have had it. */
const BACKGROUND_TURNS = 4;
/** A shorter span that ends with an arrival was spent reading that request. */
const READ_MS = 0.25;
/** How long a long job is remembered for: at least this long, and this many such jobs. */
const MEMORY_MS = 2000;
const MEMORY_JOBS = 16;

/**
 * Divides the loop's time into spans, each of which ends when the gate sees something happen: a request arrives,
 * starts or ends, or a turn ends. That tells what requests cost, without the price of async hooks.
 */
export class LoopMeter {
  readonly pacer = new Pacer();
  /** When the last span ended. */
  now = 0;
  /** Work that runs in every turn, such as a job that yields with `setImmediate`. */
  backgroundMs = 0;
  /** This turn's busy time so far, outside the starts of handlers. */
  otherMs = 0;

  readonly #loop: GateLoop;
  #idleMs = 0;
  #hasSlept = false;
  /** Since the last review: idle time, and work done, valued as arrivals are so that errors in costs cancel. */
  #capacityMs = 0;
  #sleptMs = 0;
  #spanSum = 0;
  #spanSquares = 0;
  /** The request whose handler is running now, and what it has taken so far. */
  #starting: StartedRequest | undefined;
  #startingMs = 0;
  #hasClaim = false;
  #quietTurns: number[] = [];

  constructor(loop: GateLoop) {
    this.#loop = loop;
  }

  /** Forgets earlier spans. `busyMs` is the one that has just ended. */
  restart(busyMs: number): void {
    this.now = this.#loop.now();
    this.#idleMs = this.#loop.idleMs();
    this.#spanSum = busyMs;
    this.#spanSquares = busyMs * this.pacer.longestJobIn(busyMs);
    this.pacer.committedMs = Math.max(0, this.pacer.committedMs);
  }

  /** Returns the span's busy time if the loop slept in it. */
  arrived(isQueueEmpty: boolean): number | undefined {
    const busyMs = this.#endSpan();
    if (busyMs > READ_MS) this.#share(busyMs);
    // Turns are not timed while nothing waits, and background work would have yielded to requests.
    if (isQueueEmpty && this.backgroundMs > READ_MS) this.#capacityMs += busyMs;
    return this.#hasSlept ? busyMs : undefined;
  }

  /** One of the gate's immediates has begun, so the handler that the last one started has returned. */
  stepped(): void {
    this.#share(this.#endSpan());
    for (const cost of this.#starting?.costs ?? []) cost.start.add(this.#startingMs, this.now);
    this.#starting = undefined;
  }

  /** Leaves the time since the last span out of every cost. */
  skip(): void {
    this.#endSpan();
  }

  /** @param known the route's cost, or what stands in for it */
  starting(cost: Cost, known: Cost): StartedRequest {
    this.#capacityMs += known.start.mean;
    this.#startingMs = 0;
    this.#starting = this.pacer.start(cost === known ? [cost] : [known, cost], known.expectedDeferredMs(this.now));
    return this.#starting;
  }

  /**
   * The request has written its headers or ended its response, so the span that ends here is taken to be its own.
   * Both count, because middleware that compresses ends the response turns after the handler. Returns the span.
   */
  claim(job: StartedRequest): number {
    if (this.#starting) return 0;
    const busyMs = this.#endSpan();
    job.ownMs += Math.max(0, busyMs - (this.#hasClaim ? 0 : this.backgroundMs));
    this.#hasClaim = true;
    return busyMs;
  }

  ended(job: StartedRequest, maxCreditMs: number): void {
    const deferredMs = job.ownMs + this.pacer.end(job, maxCreditMs);
    this.#capacityMs += job.costs[0]?.deferred.mean ?? 0;
    for (const cost of job.costs) cost.deferred.add(deferredMs, this.now);
  }

  turnEnded(): void {
    if (!this.#hasClaim) {
      if (this.#quietTurns.push(this.otherMs) > BACKGROUND_TURNS) this.#quietTurns.shift();
      if (this.#quietTurns.length === BACKGROUND_TURNS) this.backgroundMs = Math.min(...this.#quietTurns);
    }
    this.pacer.spare(this.backgroundMs);
    this.#hasClaim = false;
    this.otherMs = 0;
  }

  /**
   * `jobMs` is the length of the job that a random moment of work falls in, counting the jobs still to run.
   * Chance alone makes waits of several such jobs, so it is the unit in which a wait is judged.
   */
  review(
    elapsedMs: number,
    workMs: number,
    workSquares: number,
  ): { capacityMs: number; idleMs: number; jobMs: number } {
    const [capacityMs, idleMs] = [this.#capacityMs, this.#sleptMs];
    const withWaitingMs = (this.#spanSquares + workSquares) / (this.#spanSum + workMs) || 0;
    const jobMs = Math.max(withWaitingMs, this.#spanSquares / this.#spanSum || 0);
    const factor = Math.exp(-elapsedMs / Math.max(MEMORY_MS, MEMORY_JOBS * jobMs));
    this.#capacityMs = this.#sleptMs = 0;
    this.#spanSum *= factor;
    this.#spanSquares *= factor;
    this.pacer.fade(factor);
    return { capacityMs, idleMs, jobMs };
  }

  #share(busyMs: number): void {
    if (!this.#starting) this.pacer.share(Math.max(0, busyMs - this.backgroundMs));
  }

  /** Returns how long the loop was busy in the span. */
  #endSpan(): number {
    const now = this.#loop.now();
    const sleptMs = this.#loop.idleMs() - this.#idleMs;
    const busyMs = Math.max(0, now - this.now - sleptMs);
    this.now = now;
    this.#hasSlept = sleptMs > 0;
    if (this.#hasSlept) {
      this.#idleMs += sleptMs;
      this.#capacityMs += sleptMs;
      this.#sleptMs += sleptMs;
      this.pacer.spare(sleptMs);
      this.backgroundMs = this.#quietTurns.length = 0;
    }
    this.#spanSum += busyMs;
    this.#spanSquares += busyMs * this.pacer.longestJobIn(busyMs);
    if (this.#starting) this.#startingMs += busyMs;
    else this.otherMs += busyMs;
    return busyMs;
  }
}
