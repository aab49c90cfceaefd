import { causeKey } from './causes.ts';
import type { Finding } from './finding.ts';
import { type Repeats, threadKey } from './recording.ts';
import { scopeOf } from './scope.ts';
import { SeenSet } from './seen-set.ts';

/** Past this many pairs of cause and route, the stalls of further ones are counted as "other". */
const MAX_EXAMPLES = 2000;
const EXAMPLES_WITH_SAMPLES = 100;
const MAX_REPEATS = 10_000;
const MAX_ALIASES = 20_000;

const bytesOf = ({ stack, samples, excerpts }: Finding) =>
  1500 +
  (stack.length + (samples?.frames.length ?? 0)) * 200 +
  (samples?.ticks.length ?? 0) * 8 +
  (excerpts?.length ?? 0) * 600;
const startOf = ({ time, spanMs, totalMs }: Repeats) => Date.parse(time) - (spanMs ?? totalMs);

function mergeRepeats(a: Repeats, b: Repeats): Repeats {
  const later = Date.parse(a.time) > Date.parse(b.time) ? a : b;
  return {
    ...later,
    count: a.count + b.count,
    totalMs: a.totalMs + b.totalMs,
    maxMs: Math.max(a.maxMs, b.maxMs),
    runQueueMs: (a.runQueueMs ?? 0) + (b.runQueueMs ?? 0),
    spanMs: Date.parse(later.time) - Math.min(startOf(a), startOf(b)),
  };
}

function asRepeats({ time, hostname, pid, threadId, durationMs, runQueueMs }: Finding, of: string): Repeats {
  const endedAt = new Date(Math.min(Date.parse(time) + durationMs, 8.64e15)).toISOString();
  const figures = { count: 1, totalMs: durationMs, maxMs: durationMs, runQueueMs, spanMs: durationMs };
  return { type: 'repeats', time: endedAt, hostname, pid, threadId, of, ...figures };
}

/** Merges each item with the next one that has its key. */
export function mergeNeighbours<T>(items: readonly T[], keyOf: (item: T) => string, merge: (a: T, b: T) => T): T[] {
  const merged: T[] = [];
  const waiting = new Map<string, number>();
  for (const item of items) {
    const key = keyOf(item);
    const index = waiting.get(key);
    if (index === undefined) waiting.set(key, merged.push(item) - 1);
    else {
      merged[index] = merge(merged[index] as T, item);
      waiting.delete(key);
    }
  }
  return merged;
}

/**
 * Holds findings within a budget of memory. Past it, the longest stalls and an example of each cause on each route stay
 * whole, and the rest become repeats of their examples, so that no count or total changes.
 */
export class FindingStore {
  readonly findings = new Map<string, Finding>();
  repeats: Repeats[] = [];
  readonly #budgetBytes: number;
  readonly #seen = new SeenSet();
  /** Ids of examples, by cause and route. */
  readonly #examples = new Map<string, string>();
  /** The examples of the latest findings that were let go, as the monitor's own repeats may still refer to those. */
  readonly #aliases = new Map<string, string>();
  #bytes = 0;
  #shrinkAtBytes: number;
  #mergeAtRepeats = MAX_REPEATS;

  constructor(budgetBytes: number) {
    this.#budgetBytes = this.#shrinkAtBytes = budgetBytes;
  }

  addFinding(finding: Finding): void {
    const earlier = this.findings.get(finding.id);
    if (!this.#seen.add(finding.id) && !earlier) return;
    // Merged logs can put a report of a stall in progress after a later one.
    if (earlier && finding.ongoing && (!earlier.ongoing || earlier.durationMs > finding.durationMs)) return;
    this.findings.set(finding.id, finding);
    this.#bytes += bytesOf(finding) - (earlier ? bytesOf(earlier) : 0);
    if (this.#bytes > this.#shrinkAtBytes) this.#shrink();
  }

  addRepeats(repeats: Repeats): void {
    if (this.#seen.add(`${threadKey(repeats)}/${repeats.time}/${repeats.of}`))
      this.#keepRepeats({ ...repeats, of: this.#aliases.get(repeats.of) ?? repeats.of });
  }

  #keepRepeats(repeats: Repeats): void {
    if (this.repeats.push(repeats) < this.#mergeAtRepeats) return;
    this.repeats = mergeNeighbours(this.repeats, (each) => `${each.of}/${threadKey(each)}`, mergeRepeats);
    if (this.repeats.length > MAX_REPEATS * 0.9)
      this.repeats = mergeNeighbours(this.repeats, ({ of }) => (this.findings.has(of) ? of : ''), mergeRepeats);
    this.#mergeAtRepeats = Math.max(MAX_REPEATS, this.repeats.length * 1.2);
  }

  #shrink(): void {
    const folded: Repeats[] = [];
    let spareBytes = this.#budgetBytes / 4;
    this.#bytes = 0;
    for (const finding of [...this.findings.values()].sort((a, b) => b.durationMs - a.durationMs)) {
      const key = `${causeKey(finding)}|${finding.route}`;
      if (!finding.ongoing && !this.#examples.has(key) && this.#examples.size < MAX_EXAMPLES) {
        this.#examples.set(key, finding.id);
        if (this.#examples.size > EXAMPLES_WITH_SAMPLES) finding.samples = undefined;
      }
      const example = this.#examples.get(key) ?? '';
      if (example === finding.id || (spareBytes -= bytesOf(finding)) > (finding.ongoing ? -this.#budgetBytes : 0)) {
        this.#bytes += bytesOf(finding);
        continue;
      }
      this.findings.delete(finding.id);
      this.#aliases.set(finding.id, example);
      if (example || scopeOf(finding) === 'runtime') folded.push(asRepeats(finding, example));
    }
    for (const repeats of this.repeats) repeats.of = this.#aliases.get(repeats.of) ?? repeats.of;
    for (const repeats of folded.sort((a, b) => (a.time < b.time ? -1 : 1))) this.#keepRepeats(repeats);
    for (const id of this.#aliases.keys()) if (this.#aliases.size <= MAX_ALIASES || !this.#aliases.delete(id)) break;
    this.#shrinkAtBytes = Math.max(this.#budgetBytes, this.#bytes + this.#budgetBytes / 4);
  }
}
