import { LoopscopeError } from './errors.ts';
import type { Finding } from './finding.ts';
import type { Pending } from './pending.ts';
import {
  FORMAT_VERSION,
  type Header,
  type Lost,
  type Recording,
  type RecordingRecord,
  type Repeats,
  type Window,
} from './recording.ts';
import { asRecord } from './recording-schema.ts';

/** Far above any record. Longer lines are other programs' output, and are dropped as they arrive. */
const MAX_LINE_LENGTH = 8 * 1024 * 1024;
const RECORD_TYPE = /"type\\?"\s*:\s*\\?"(?:header|finding|window|repeats|listening|lost|pending)\\?"/;

function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Finds a record behind a log prefix, or as a string in a JSON log line such as Docker's. */
function recordIn(line: string): RecordingRecord | undefined {
  if (!RECORD_TYPE.test(line)) return undefined;
  const end = line.lastIndexOf('}') + 1;
  const outer = parseOrNull(line.slice(line.indexOf('{'), end));
  if (outer === null) return asRecord(parseOrNull(line.slice(line.lastIndexOf('{"type":'), end)));
  const wrapped = Object.values(outer as object).filter((value) => typeof value === 'string');
  return asRecord(outer) ?? wrapped.map(recordIn).find(Boolean);
}

/** Gathers records from text in any number of pieces. The same record read twice counts once. */
export class RecordingReader {
  /** Lines that were records once, but are cut off or altered. */
  damaged = 0;
  readonly #headers = new Map<string, Header>();
  readonly #findings = new Map<string, Finding>();
  readonly #windows = new Map<string, Window>();
  readonly #repeats = new Map<string, Repeats>();
  readonly #lost = new Map<string, Lost>();
  readonly #pending = new Map<string, Pending>();
  #partialLine = '';

  /** Returns the records on the lines that `text` completes. */
  write(text: string): RecordingRecord[] {
    const lines = text.split(/[\r\n]/);
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() as string;
    if (this.#partialLine.length > MAX_LINE_LENGTH) this.#partialLine = '';
    const records = lines.flatMap((line) => {
      const record = recordIn(line);
      if (!record && RECORD_TYPE.test(line) && line.includes('threadId')) this.damaged++;
      return record ?? [];
    });
    for (const record of records) this.#add(record);
    return records;
  }

  read(): Recording {
    const inTimeOrder = <T extends RecordingRecord>(records: Map<string, T>) =>
      [...records.values()].sort((a, b) => (a.time < b.time ? -1 : Number(a.time > b.time)));
    return {
      headers: inTimeOrder(this.#headers),
      findings: inTimeOrder(this.#findings),
      windows: inTimeOrder(this.#windows),
      repeats: inTimeOrder(this.#repeats),
      lost: inTimeOrder(this.#lost),
      pending: inTimeOrder(this.#pending),
    };
  }

  #add(record: RecordingRecord): void {
    const key = `${record.hostname}/${record.pid}/${record.threadId}/${record.time}`;
    switch (record.type) {
      case 'header':
        if (record.version > FORMAT_VERSION) {
          const message = `This recording has format version ${record.version}, newer than ${FORMAT_VERSION}. Upgrade loopscope to read it.`;
          throw new LoopscopeError('LOOPSCOPE_NEWER_FORMAT', message);
        }
        this.#headers.set(key, record);
        break;
      case 'finding':
        // Merged logs can put a report of a stall in progress after its final one.
        if (!record.ongoing || this.#findings.get(record.id)?.ongoing !== false) this.#findings.set(record.id, record);
        break;
      case 'window':
        this.#windows.set(key, record);
        break;
      case 'pending':
        this.#pending.set(`${record.hostname}/${record.pid}/${record.threadId}`, record);
        break;
      case 'lost':
        this.#lost.set(key, record);
        break;
      case 'repeats':
        this.#repeats.set(`${key}/${record.of}`, record);
    }
  }
}
