import { causeKey } from '../model/causes.ts';
import { blame, headline } from '../model/describe.ts';
import type { Finding } from '../model/finding.ts';
import { formatMs, printable } from '../model/format.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { scopeOf } from '../model/scope.ts';
import { findingText } from './finding-text.ts';
import { nameWithoutLine } from './summary-text.ts';
import type { Paint } from './terminal-text.ts';

/** Start-up is often slow for a moment. It is worth interrupting for only when it seems not to end. */
const HUNG_START_UP_MS = 4000;

type Tally = { first: Finding; count: number; totalMs: number; sayAt: number };

/** Decides what to print as records arrive: each cause once in full, then a line each time its count has grown tenfold. */
export class LiveFindings {
  readonly #tallies = new Map<string, Tally>();
  readonly #tallyOfFinding = new Map<string, Tally>();
  readonly #cwd: string;
  readonly #paint: Paint;
  readonly #isIgnored: (finding: Finding) => boolean;

  constructor(cwd: string, paint: Paint, isIgnored: (finding: Finding) => boolean) {
    this.#cwd = cwd;
    this.#paint = paint;
    this.#isIgnored = isIgnored;
  }

  textFor(record: RecordingRecord): string | null {
    if (record.type === 'repeats')
      return this.#count(this.#tallyOfFinding.get(record.of), record.count, record.totalMs);
    if (record.type !== 'finding' || record.expected || record.launcher || this.#isIgnored(record)) return null;
    if (scopeOf(record) === 'startup' && !(record.ongoing && record.durationMs >= HUNG_START_UP_MS)) return null;
    // Until a native call returns there is no line, and a short wait gives a better report.
    if (record.ongoing && !record.culprit && record.durationMs < HUNG_START_UP_MS) return null;
    const key = causeKey(record);
    const known = this.#tallies.get(key);
    const tally = known ?? { first: record, count: 0, totalMs: 0, sayAt: 10 };
    this.#tallies.set(key, tally);
    this.#tallyOfFinding.set(record.id, tally);
    const repeat = record.ongoing ? null : this.#count(tally, 1, record.durationMs);
    if (!known) return `\n${this.#paint('red', 'loopscope:')} ${findingText(record, this.#cwd, this.#paint)}`;
    const hasEnded = tally.first.ongoing && tally.first.id === record.id && !record.ongoing;
    // The last record can know more than the first, such as the phase and the route.
    return hasEnded ? this.#aside(`It has ended. ${headline(record, this.#cwd)}`) : repeat;
  }

  #count(tally: Tally | undefined, count: number, ms: number): string | null {
    if (!tally) return null;
    tally.count += count;
    tally.totalMs += ms;
    if (tally.count < tally.sayAt) return null;
    tally.sayAt *= 10;
    return this.#aside(`${this.#name(tally)}: ${tally.count} times so far, ${formatMs(tally.totalMs)} in all`);
  }

  #name({ first }: Tally): string {
    return blame(first, this.#cwd) ?? nameWithoutLine(first);
  }

  #aside(text: string): string {
    return this.#paint('dim', `loopscope: ${printable(text)}`);
  }
}
