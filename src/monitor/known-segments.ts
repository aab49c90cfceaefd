import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const KEY = 'loopscope.known-segments.1';
const CAPACITY = 16_384;
const MAX_PROBES = 32;

// A set of hashes in memory that all threads share: the watchdog reads the application's source, and any thread asks.
let table: Int32Array | undefined;
const sharedTable = () => (table ??= getEnvironmentData(KEY) as Int32Array | undefined);

/** Call before the watchdog starts, which then inherits the set. */
export function shareKnownSegments(): void {
  if (!sharedTable()) setEnvironmentData(KEY, new Int32Array(new SharedArrayBuffer(CAPACITY * 4)));
}

/** FNV-1a, never 0, which marks a free entry. */
function hashOf(segment: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < segment.length; index++) hash = Math.imul(hash ^ segment.charCodeAt(index), 0x01000193);
  return hash || 1;
}

/** The entry that holds the hash, or the free one that would. -1 once the table is crowded. */
function entryFor(hashes: Int32Array, hash: number): number {
  for (let probe = 0; probe < MAX_PROBES; probe++) {
    const entry = (hash + probe) & (CAPACITY - 1);
    if (hashes[entry] === hash || hashes[entry] === 0) return entry;
  }
  return -1;
}

export function addKnownSegment(segment: string): void {
  const [hashes, hash] = [sharedTable(), hashOf(segment)];
  const entry = hashes ? entryFor(hashes, hash) : -1;
  if (hashes && entry >= 0) hashes[entry] = hash;
}

export function isKnownSegment(segment: string): boolean {
  const [hashes, hash] = [sharedTable(), hashOf(segment)];
  return hashes?.[entryFor(hashes, hash)] === hash;
}
