import { LoopscopeError } from './errors.ts';
import type { Finding, Origin } from './finding.ts';
import { FindingStore, mergeNeighbours } from './finding-store.ts';
import { mergeWindows } from './load.ts';
import type { Pending } from './pending.ts';
import { RecordScanner } from './record-scanner.ts';
import {
  FORMAT_VERSION,
  type Header,
  type Lost,
  processKey,
  type Recording,
  type RecordingRecord,
  threadKey,
  type Window,
} from './recording.ts';
import { RouteTally } from './route-tally.ts';
import { SeenSet } from './seen-set.ts';

/** A process that first listens later than this was doing its work before, not starting. */
const LONGEST_START_UP_MS = 60_000;

/** How much is kept one by one. A summary needs less than a page with a timeline does. */
export const DETAIL = {
  summary: { findingBytes: 12e6, windows: 6000 },
  page: { findingBytes: 200e6, windows: 100_000 },
};

/** Changes a record before it is counted. */
export type Revise = (record: RecordingRecord) => RecordingRecord;

const inTimeOrder = <T extends Origin>(records: Iterable<T>) =>
  [...records].sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));

/** Gathers records from text in any number of pieces, in bounded memory. The same record read twice counts once. */
export class RecordingReader {
  readonly #scanner = new RecordScanner();
  readonly #seen = new SeenSet();
  readonly #store: FindingStore;
  readonly #headers: Header[] = [];
  readonly #lost = new Map<string, Lost>();
  /** When each process first listened, in milliseconds since the epoch. */
  readonly #listenedAt = new Map<string, number[]>();
  readonly #pending = new Map<string, Pending>();
  readonly #routes = new RouteTally();
  readonly #revise: Revise;
  #windows: Window[] = [];
  #maxWindows: number;

  constructor(detail = DETAIL.page, revise: Revise = (record) => record) {
    this.#revise = revise;
    this.#store = new FindingStore(detail.findingBytes);
    this.#maxWindows = detail.windows;
  }

  /** Records that are cut off or altered. */
  get damaged(): number {
    return this.#scanner.damaged;
  }

  /** Returns the records that `text` completes. `isLast` ends a file, so that a record cut off there counts as damaged. */
  write(text: string, isLast = false): RecordingRecord[] {
    const records = this.#scanner.write(text, isLast);
    for (const record of records) this.#add(this.#revise(record));
    return records;
  }

  read(): Recording {
    const findings = [...this.#store.findings.values()].map((finding) => this.#withStartUp(finding));
    const reason = 'they were cut off or damaged, and could not be read';
    const unread: Lost = { type: 'lost', time: '', hostname: '', pid: 0, threadId: 0, count: this.damaged, reason };
    return {
      headers: inTimeOrder(this.#headers),
      findings: inTimeOrder(findings),
      windows: inTimeOrder(this.#windows.filter((window) => !this.#isStartUp(window, window.durationMs / 2))),
      repeats: inTimeOrder(this.#store.repeats),
      pending: inTimeOrder(this.#pending.values()),
      routes: this.#routes.read(),
      lost: [...this.#lost.values(), ...(this.damaged > 0 ? [unread] : [])],
    };
  }

  /** Whether the moment `offsetMs` into a record came before its process first listened. Process ids repeat. */
  #isStartUp(record: Origin, offsetMs = 0): boolean {
    const at = Date.parse(record.time) + offsetMs;
    const listenedAt = this.#listenedAt.get(processKey(record))?.find((time) => time > at);
    if (listenedAt === undefined) return false;
    const isOwn = (header: Header) =>
      processKey(header) === processKey(record) && Date.parse(header.time) <= listenedAt;
    const startedAt = Date.parse(this.#headers.findLast(isOwn)?.time ?? record.time);
    return listenedAt - startedAt <= LONGEST_START_UP_MS && at >= startedAt - 1000;
  }

  #withStartUp(finding: Finding): Finding {
    return !finding.route && !finding.startUp && this.#isStartUp(finding) ? { ...finding, startUp: true } : finding;
  }

  #add(record: RecordingRecord): void {
    if (record.type === 'finding') return this.#store.addFinding(this.#withStartUp(record));
    if (record.type === 'repeats') return this.#store.addRepeats(record);
    if (record.type === 'pending') return void this.#pending.set(threadKey(record), record);
    if (!this.#seen.add(`${record.type}/${threadKey(record)}/${record.time}`)) return;
    switch (record.type) {
      case 'header':
        if (record.version > FORMAT_VERSION) {
          const message = `This recording has format version ${record.version}, newer than ${FORMAT_VERSION}. Upgrade loopscope to read it.`;
          throw new LoopscopeError('LOOPSCOPE_NEWER_FORMAT', message);
        }
        this.#headers.push(record);
        break;
      case 'window':
        if (this.#windows.push(record) < this.#maxWindows) break;
        this.#windows = mergeNeighbours(inTimeOrder(this.#windows), threadKey, (a, b) => mergeWindows([a, b]));
        this.#maxWindows = Math.max(this.#maxWindows, this.#windows.length * 1.5);
        break;
      case 'listening': {
        const times = [...(this.#listenedAt.get(processKey(record)) ?? []), Date.parse(record.time)];
        this.#listenedAt.set(
          processKey(record),
          times.sort((a, b) => a - b),
        );
        break;
      }
      case 'routes':
        this.#routes.add(record);
        break;
      case 'lost':
        this.#lost.set(record.reason, { ...record, count: record.count + (this.#lost.get(record.reason)?.count ?? 0) });
    }
  }
}
