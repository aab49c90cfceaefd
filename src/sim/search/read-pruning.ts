import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { PoolOperation } from '../loop/pool.ts';
import type { Choice } from '../loop/scheduler.ts';

const onlyReads = (job: PoolOperation) => !job.request.access?.writes && job.minMs === 0;

/**
 * Among reads alone, nothing can tell how far a call has got, since its last trip can still end at any time. So the
 * trips before it are not varied. That is a bet on what the program does next: if it starts anything else while such
 * a call is under way, the search has to begin again without the pruning.
 */
export class ReadPruning implements LoopObserver {
  pruningWasUnsound = false;
  readonly #loop: Loop;
  #takenAtMs: number | undefined;
  #hurried: PoolOperation | undefined;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  /** The answer, if the choice need not be tried both ways. */
  answer({ kind, alternatives }: Choice): number | undefined {
    if (kind !== 'io' || !this.#isAmongReads) return undefined;
    const index = alternatives.findIndex((each) => each instanceof PoolOperation && each.quiet);
    if (index < 0) return undefined;
    this.#hurried = alternatives[index] as PoolOperation;
    this.#takenAtMs = this.#loop.clock.now;
    return index;
  }

  before(operation: Operation): void {
    // A trip that fails reports to the program after all.
    if (operation === this.#hurried && !this.#hurried.quiet) this.pruningWasUnsound = true;
  }

  after(): void {
    const { pool, clock } = this.#loop;
    if (this.#takenAtMs === undefined) return;
    if (pool.running.length === 0) this.#takenAtMs = undefined;
    else if (!this.#isAmongReads || clock.now - this.#takenAtMs > 1) this.pruningWasUnsound = true;
  }

  get #isAmongReads(): boolean {
    const { timers, immediates, kernel, wakeups, pool, pendingCallbacks, closeCallbacks } = this.#loop;
    const others = timers.count + immediates.queue.length + kernel.streams.size + wakeups.sent.size;
    return (
      others + pendingCallbacks.length + closeCallbacks.length + pool.waiting.length === 0 &&
      pool.running.every(onlyReads)
    );
  }
}
