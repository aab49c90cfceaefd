import { causeKey } from '../../model/causes.ts';
import { roundMs } from '../../model/delay.ts';
import type { Finding } from '../../model/finding.ts';
import type { Repeats } from '../../model/recording.ts';
import { scopeOf } from '../../model/scope.ts';
import { originAt } from './records.ts';

const BURST = 20;
const REFILL_MS = 60_000;
/** Past the first limit, routes of one culprit share a cap; past the second, all new culprits do. */
const MAX_KEYS_WITH_ROUTE = 200;
const MAX_KEYS = 1000;
const OTHER = 'other';
const MAX_ONGOING = 100;

type Counter = Pick<Repeats, 'of' | 'count' | 'totalMs' | 'maxMs' | 'threadId'> & {
  runQueueMs: number;
  /** When the first of the stalls that are held back began. */
  heldSince: number;
  tokens: number;
  filledAt: number;
  worstMs: number;
  /** Shared by many causes, so its repeats belong to no one finding. */
  isOther: boolean;
};

/** Lets through a burst of findings for each cause, then one a minute and any that is twice the worst so far. */
export class RepeatCap {
  readonly #counters = new Map<string, Counter>();
  /** Once a stall has been announced as ongoing, its end must be too. */
  readonly #ongoing = new Set<string>();

  admits(finding: Finding, at: number): boolean {
    if (this.#ongoing.has(finding.id)) return finding.ongoing || this.#ongoing.delete(finding.id);
    const counter = this.#counterFor(finding, at);
    counter.tokens = Math.min(BURST, counter.tokens + (at - counter.filledAt) / REFILL_MS);
    counter.filledAt = at;
    if (counter.tokens >= 1 || finding.durationMs > counter.worstMs * 2) {
      counter.tokens = Math.max(0, counter.tokens - 1);
      counter.worstMs = Math.max(counter.worstMs, finding.durationMs);
      // An ongoing finding may end with another cause, so repeats refer to it only if there is nothing better.
      if (!counter.isOther && (!finding.ongoing || !counter.of)) counter.of = finding.id;
      if (finding.ongoing && this.#ongoing.size < MAX_ONGOING) this.#ongoing.add(finding.id);
      return true;
    }
    // Readers count "other" as time that the running application lost.
    if (finding.ongoing || (counter.isOther && scopeOf(finding) !== 'runtime')) return false;
    if (counter.count++ === 0) counter.heldSince = at - finding.durationMs;
    counter.runQueueMs += finding.runQueueMs ?? 0;
    counter.totalMs += finding.durationMs;
    counter.maxMs = Math.max(counter.maxMs, finding.durationMs);
    return false;
  }

  /** What was held back since the last call. */
  takeRepeats(at: number): Repeats[] {
    const held = [...this.#counters.values()].filter((counter) => counter.count > 0);
    return held.map((counter) => {
      const { of, count, totalMs, maxMs, runQueueMs, heldSince, threadId } = counter;
      counter.count = counter.totalMs = counter.maxMs = counter.runQueueMs = 0;
      const times = {
        totalMs: roundMs(totalMs),
        maxMs,
        runQueueMs: roundMs(runQueueMs),
        spanMs: roundMs(at - heldSince),
      };
      return { type: 'repeats', ...originAt(at, threadId), of, count, ...times };
    });
  }

  #counterFor(finding: Finding, at: number): Counter {
    const cause = causeKey(finding);
    const withRoute = `${cause}|${finding.route}`;
    const fits = (key: string, limit: number) => this.#counters.has(key) || this.#counters.size < limit;
    const key = fits(withRoute, MAX_KEYS_WITH_ROUTE) ? withRoute : fits(cause, MAX_KEYS) ? cause : OTHER;
    const fresh = {
      of: '',
      count: 0,
      totalMs: 0,
      maxMs: 0,
      threadId: finding.threadId,
      runQueueMs: 0,
      heldSince: at,
      isOther: key === OTHER,
      tokens: BURST,
      filledAt: at,
      worstMs: 0,
    };
    const counter = this.#counters.get(key) ?? fresh;
    this.#counters.set(key, counter);
    return counter;
  }
}
