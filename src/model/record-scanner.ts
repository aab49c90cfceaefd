import type { RecordingRecord } from './recording.ts';
import { asRecord, RECORD_TYPES } from './recording-schema.ts';

/** Far above any record, indented or escaped. */
const MAX_RECORD_LENGTH = 2 * 1024 * 1024;
/** How far before its `type` a record may begin, when a log service has sorted its keys. */
const LOOK_BEHIND = 256 * 1024;
const MAX_FALSE_STARTS = 50;
const MAX_NESTING = 4;
/** A record's `type` field: as it was written, escaped inside a JSON string, or with the doubled quotes of CSV. */
const TYPE_FIELD = String.raw`type(\\{0,15}"|"")\s*:\s*\1(?:${RECORD_TYPES.join('|')})\1`;
const LOOKS_LIKE_OURS = /threadId|"type\\*":\\*"(?:finding\\*",\\*"id|header\\*",\\*"format\\*":\\*"loopscope)/;
const TIMESTAMP = /"@?timestamp"\s*:\s*"([^"]+)"/;

const UNFINISHED = -1;
const BROKEN = -2;
const [QUOTE, BACKSLASH, OPEN, CLOSE, LF, CR, SPACE, TAB] = Array.from('"\\{}\n\r \t', (char) => char.charCodeAt(0));

/** What was found around a `type` field, and where to go on from. Undefined until more text has come. */
type Found = { records: RecordingRecord[]; end: number } | undefined;

function parseOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Just past the object or string that opens at `start`. An object may go on over lines only if they are indented. */
function endOfValue(text: string, start: number): number {
  let [depth, inString] = [0, false];
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === LF || code === CR) {
      const next = text.charCodeAt(at + 1);
      if (inString || !(Number.isNaN(next) || [SPACE, TAB, CLOSE, LF].includes(next))) return BROKEN;
    } else if (code === QUOTE) inString = !inString;
    else if (inString) at += Number(code === BACKSLASH);
    else depth += Number(code === OPEN) - Number(code === CLOSE);
    if (depth === 0 && !inString) return at + 1;
  }
  return UNFINISHED;
}

/**
 * Picks records out of text that comes in pieces, in bounded memory. The text may be a recording, a log with prefixes
 * and other programs' lines, or an export in which records are indented, nested, or held in JSON or CSV strings.
 */
export class RecordScanner {
  /** Records that are cut off or altered. */
  damaged = 0;
  readonly #typeField = new RegExp(TYPE_FIELD, 'g');
  readonly #nesting: number;
  #text = '';
  #searchFrom = 0;

  constructor(nesting = 0) {
    this.#nesting = nesting;
  }

  /** Returns the records that `piece` completes. After the last piece of a file, nothing is kept waiting for more. */
  write(piece: string, isLast = false): RecordingRecord[] {
    const text = this.#text + piece;
    const records: RecordingRecord[] = [];
    let [consumed, searchFrom] = [0, Math.max(this.#searchFrom, text.length - 100)];
    this.#typeField.lastIndex = this.#searchFrom;
    for (let match = this.#typeField.exec(text); match; match = this.#typeField.exec(text)) {
      const { index: at, 1: quote } = match;
      let found =
        quote === '"'
          ? this.#object(text, at, consumed)
          : quote === '""'
            ? this.#csvLine(text, at, consumed, isLast)
            : this.#string(text, at, consumed);
      if (!found && !isLast && text.length - at < MAX_RECORD_LENGTH) {
        searchFrom = at;
        break;
      }
      found ??= this.#unreadable(text, at, consumed);
      for (const record of found.records) records.push(record);
      this.#typeField.lastIndex = found.end;
      searchFrom = Math.max(searchFrom, found.end);
      if (found.records.length > 0) consumed = found.end;
    }
    const keepFrom = isLast ? text.length : Math.max(consumed, searchFrom - LOOK_BEHIND);
    this.#text = text.slice(keepFrom);
    this.#searchFrom = Math.max(0, searchFrom - keepFrom);
    return records;
  }

  #object(text: string, at: number, consumed: number): Found {
    let falseStarts = 0;
    for (let start = at - 1; start >= Math.max(consumed, at - LOOK_BEHIND) && falseStarts < MAX_FALSE_STARTS; start--) {
      if (text.charCodeAt(start) !== OPEN) continue;
      const end = endOfValue(text, start);
      if (end === UNFINISHED) return undefined;
      if (end >= 0 && end <= at) continue;
      const value = end === BROKEN ? undefined : parseOrUndefined(text.slice(start, end));
      if (value === undefined) {
        falseStarts++;
        continue;
      }
      // Some log services move `time` out of a record, into a `timestamp` of their own.
      const fields = value as { time?: unknown };
      fields.time ??= TIMESTAMP.exec(text.slice(start, end + 2000))?.[1];
      if (fields.time === undefined && 'threadId' in fields && text.length < end + 2000) return undefined;
      const record = asRecord(value);
      if (record) return { records: [record], end };
      this.damaged += Number(
        LOOKS_LIKE_OURS.test(text.slice(start, end)) &&
          !Object.values(fields).some((field) => typeof field === 'string' && field.includes('threadId')),
      );
      return { records: [], end: at + 1 };
    }
    return this.#unreadable(text, at, consumed);
  }

  #string(text: string, at: number, consumed: number): Found {
    let start = at;
    do start = text.lastIndexOf('"', start - 1);
    while (start > consumed && text.charCodeAt(start - 1) === BACKSLASH);
    const end = start < consumed ? BROKEN : endOfValue(text, start);
    if (end === UNFINISHED) return undefined;
    const inner = end > at ? parseOrUndefined(text.slice(start, end)) : undefined;
    return typeof inner === 'string' ? this.#inside(inner, end) : this.#unreadable(text, at, consumed);
  }

  #csvLine(text: string, at: number, consumed: number, isLast: boolean): Found {
    const lineEnd = text.indexOf('\n', at);
    if (lineEnd < 0 && !isLast) return undefined;
    const end = lineEnd < 0 ? text.length : lineEnd;
    return this.#inside(text.slice(Math.max(consumed, text.lastIndexOf('\n', at)), end).replaceAll('""', '"'), end);
  }

  #inside(text: string, end: number): NonNullable<Found> {
    const inner = new RecordScanner(this.#nesting + 1);
    const records = this.#nesting < MAX_NESTING ? inner.write(text, true) : [];
    this.damaged += inner.damaged + Number(this.#nesting >= MAX_NESTING);
    return { records, end };
  }

  #unreadable(text: string, at: number, consumed: number): NonNullable<Found> {
    const around = text.slice(Math.max(consumed, at - 1000), at + 500);
    this.damaged += Number(LOOKS_LIKE_OURS.test(around));
    return { records: [], end: at + 1 };
  }
}
