import { DelayTally, roundMs } from '../../model/delay.ts';
import type { Window } from '../../model/recording.ts';
import { originAt } from '../output/records.ts';
import type { Beat } from '../shared-state.ts';
import { utilizationBetween } from '../stats.ts';

const BUSIEST_LINES = 8;

/** Gathers one thread's beats into the windows of a recording. */
export class WindowCollector {
  readonly #threadId: number;
  #tally = new DelayTally();
  #first: Beat | undefined;
  #last: Beat | undefined;
  #poolWaitMs: number | null = null;
  #busiest: NonNullable<Window['busiest']> = [];

  constructor(threadId: number) {
    this.#threadId = threadId;
  }

  get lengthMs(): number {
    return this.#first && this.#last ? this.#last.at - this.#first.at : 0;
  }

  addBeat(beat: Beat): void {
    // Start-up is left out, so the first window opens at the last beat of it.
    if (beat.lateMs >= 0) this.#tally.recordGap(beat.lateMs, beat.periodMs);
    else if (this.#first === this.#last) this.#first = beat;
    this.#first ??= beat;
    this.#last = beat;
  }

  addPoolWait(ms: number): void {
    this.#poolWaitMs = Math.max(this.#poolWaitMs ?? 0, roundMs(ms));
  }

  addBusiest(lines: NonNullable<Window['busiest']>): void {
    for (const line of lines) {
      const known = this.#busiest.find((other) => other.file === line.file && other.line === line.line);
      if (known) known.ms += line.ms;
      else this.#busiest.push({ ...line });
    }
  }

  close(): Window | null {
    const [first, last] = [this.#first, this.#last];
    if (!first || !last || first === last) return null;
    const busiest = this.#busiest.sort((a, b) => b.ms - a.ms).slice(0, BUSIEST_LINES);
    const window: Window = {
      type: 'window',
      ...originAt(first.at, this.#threadId),
      durationMs: roundMs(this.lengthMs),
      delay: this.#tally.read(),
      utilization: utilizationBetween(first, last),
      poolWaitMs: this.#poolWaitMs,
      ...(busiest.length > 0 && { busiest }),
    };
    this.#tally = new DelayTally();
    this.#first = last;
    this.#poolWaitMs = null;
    this.#busiest = [];
    return window;
  }
}
