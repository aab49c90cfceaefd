export const MAX_LABEL_SETS = 200;
/** A full tally gives up a label set only after this long without a change, which bounds churn in the scraper. */
const STALE_MS = 3_600_000;

export type Labels = Readonly<Record<string, string>>;
export type Row = { labels: Labels; count: number; ms: number; updatedAt: number };

/** Counts and times, for a bounded number of label sets. The rest go under `other`. */
export class LabelledTally {
  /** Least recently updated first. */
  readonly #rows = new Map<string, Row>();
  readonly #other = new Map<string, Row>();
  readonly #overflowLabels: Labels;

  /** @param openLabels the labels that can take any number of values */
  constructor(...openLabels: string[]) {
    this.#overflowLabels = Object.fromEntries(openLabels.map((name) => [name, 'other']));
  }

  get rows(): Row[] {
    return [...this.#rows.values(), ...this.#other.values()];
  }

  add(wanted: Labels, count: number, ms: number, now: number): void {
    const fits = this.#rows.has(JSON.stringify(wanted)) || this.#makeRoom(now);
    const rows = fits ? this.#rows : this.#other;
    const labels = fits ? wanted : { ...wanted, ...this.#overflowLabels };
    const key = JSON.stringify(labels);
    const before = rows.get(key) ?? { count: 0, ms: 0 };
    rows.delete(key);
    rows.set(key, { labels, count: before.count + count, ms: before.ms + ms, updatedAt: now });
  }

  #makeRoom(now: number): boolean {
    const [oldest] = this.#rows;
    if (!oldest || this.#rows.size < MAX_LABEL_SETS) return true;
    return now - oldest[1].updatedAt > STALE_MS && this.#rows.delete(oldest[0]);
  }
}
