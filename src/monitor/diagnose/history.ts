import type { Asker } from './asker.ts';

const MAX_ENTRIES = 300;
const MAX_NAMES = 200;
/** Older evidence fades, so that it never counts for more than this many samples. */
const REMEMBERED_SAMPLES = 60;

/** How often each name was seen among some samples. */
export type Counts = { samples: number; byName: Map<string, number> };

function remember<Value>(map: Map<string, Value>, key: string, value: Value): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_ENTRIES) map.delete(map.keys().next().value as string);
}

/** What one thread's earlier stalls showed. A single stall can have too few samples to judge it by. */
export class CauseHistory {
  readonly #counts = new Map<string, Counts>();
  /** Null once two lines have asked. */
  readonly #askers = new Map<string, Asker | null>();

  /** Adds a stall's counts to those of earlier stalls with the same key, and returns the sum. */
  add(key: string, fresh: Counts): Counts {
    const earlier = this.#counts.get(key);
    const kept = earlier ? Math.min(1, REMEMBERED_SAMPLES / Math.max(1, earlier.samples)) : 0;
    const byName = new Map(fresh.byName);
    for (const [name, count] of earlier?.byName ?? []) byName.set(name, (byName.get(name) ?? 0) + count * kept);
    const sum = {
      samples: fresh.samples + (earlier?.samples ?? 0) * kept,
      byName: new Map([...byName].sort((a, b) => b[1] - a[1]).slice(0, MAX_NAMES)),
    };
    remember(this.#counts, key, sum);
    return sum;
  }

  noteAsker(key: string, asker: Asker): void {
    const earlier = this.#askers.get(key);
    const agrees =
      earlier === undefined || (earlier?.place.file === asker.place.file && earlier.place.line === asker.place.line);
    // The text of a whole file is too much to keep.
    remember(this.#askers, key, agrees ? { ...asker, text: null } : null);
  }

  /** The line that asked in every earlier stall with this key. */
  onlyAsker(key: string): Asker | null {
    return this.#askers.get(key) ?? null;
  }
}
