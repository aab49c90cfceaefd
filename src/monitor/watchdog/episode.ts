import { newFindingId } from '../output/records.ts';

const LONGEST_SILENCE_MS = 60_000;

/** One wait that has not ended. All its reports share an id, so each replaces the one before. */
export class Episode {
  readonly id = newFindingId();
  readonly since: number;
  #reportAtMs: number;

  constructor(since: number, firstReportAtMs: number) {
    this.since = since;
    this.#reportAtMs = firstReportAtMs;
  }

  /** Says yes at growing intervals. */
  takeTurnToReport(lastedMs: number): boolean {
    if (lastedMs < this.#reportAtMs) return false;
    this.#reportAtMs = lastedMs + Math.min(lastedMs * 2, LONGEST_SILENCE_MS);
    return true;
  }
}
