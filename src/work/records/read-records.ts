import { isYieldDue, yieldIfDue } from '../budget.ts';
import { cutBetweenPairs } from '../characters.ts';
import { badArgument, JsonSyntaxError, tooLarge } from '../errors.ts';
import { type JsonInput, textOf } from '../input.ts';
import { DEFAULT_MAX_DEPTH, DEFAULT_MAX_RECORD_CHARS, limit, MAX_STRING_CHARS } from '../limits.ts';
import { isSmall, tryParse } from '../parse/native.ts';
import { catchUp, SLICE_CHARS } from '../parse/parse-json.ts';
import { Parser } from '../parse/parser.ts';
import { Splitter } from './splitter.ts';

export type RecordOptions = {
  signal?: AbortSignal | undefined;
  /** By default `array` if the input starts with `[`, and otherwise one value after another, each on a new line. */
  format?: 'array' | 'ndjson' | undefined;
  /** Default 67,108,864. The whole input has no limit. */
  maxRecordChars?: number | undefined;
  /** Within a record. Default 1,000,000. */
  maxDepth?: number | undefined;
};

export type RawRecord = {
  /** Valid JSON, exactly as it was written, so that a 64-bit id keeps every digit. */
  text: string;
  /** The same text in pieces. Write these for a huge record: the first use of `text` copies it all in one stall. */
  parts: string[];
  /** What `JSON.parse` makes of it. */
  value: unknown;
  /** Where it starts in the whole input. */
  position: number;
};

/** Yields the items of a JSON array, or the lines of NDJSON, holding one at a time. */
export function readRecords<T = unknown>(input: JsonInput, options: RecordOptions = {}): AsyncGenerator<T, void> {
  return readInSlices(input, options, false) as AsyncGenerator<T, void>;
}

/** Like `readRecords`, but yields each record's validated text as well. */
export function readRawRecords(input: JsonInput, options: RecordOptions = {}): AsyncGenerator<RawRecord, void> {
  return readInSlices(input, options, true) as AsyncGenerator<RawRecord, void>;
}

export async function* readInSlices(input: JsonInput, options: RecordOptions, raw: boolean, sliceChars = SLICE_CHARS) {
  const { signal, format } = options;
  if (![undefined, 'array', 'ndjson'].includes(format)) throw badArgument('format', "'array' or 'ndjson'", format);
  const maxChars = Math.min(
    limit('maxRecordChars', options.maxRecordChars, DEFAULT_MAX_RECORD_CHARS),
    MAX_STRING_CHARS,
  );
  const maxDepth = limit('maxDepth', options.maxDepth, DEFAULT_MAX_DEPTH);
  const splitter = new Splitter(format);
  /** For a record that is split between pieces, large, or faulty. */
  let parser: Parser | undefined;
  let parts: string[] = [];
  let chars = 0;

  async function parsePart(part: string, isLast: boolean): Promise<unknown> {
    parser ??= new Parser(sliceChars, maxDepth, splitter.position);
    parser.write(part);
    if (isLast) parser.end();
    try {
      await catchUp(parser, signal);
    } catch (error) {
      throw error instanceof JsonSyntaxError ? splitter.place(error) : error;
    }
    return parser.value;
  }

  function finishRecord(value: unknown): unknown {
    const record = raw ? rawRecord(parts, value, splitter.position) : value;
    parser = undefined;
    if (raw) parts = [];
    chars = 0;
    return record;
  }

  for await (const piece of textOf(input, { sliceChars, maxBytes: Infinity, signal })) {
    for (let at = 0; at < piece.length; ) {
      await yieldIfDue({ signal });
      const end = cutBetweenPairs(piece, at + sliceChars);
      splitter.write(piece.slice(at, end));
      at = end;
      for (let part = splitter.next(); part !== undefined; part = splitter.next()) {
        chars += part.length;
        if (chars > maxChars) throw recordTooLarge(splitter.position, maxChars);
        if (raw) parts.push(part);
        if (splitter.inRecord) {
          await parsePart(part, false);
          continue;
        }
        const value = !parser && isSmall(chars, sliceChars, maxDepth) ? tryParse(part) : undefined;
        yield finishRecord(value === undefined ? await parsePart(part, true) : value);
        // The caller's work on a record counts too.
        if (signal?.aborted || isYieldDue()) await yieldIfDue({ signal });
      }
    }
  }
  const last = splitter.inRecord ? await parsePart('', true) : undefined;
  splitter.end();
  if (last !== undefined) yield finishRecord(last);
}

function rawRecord(parts: string[], value: unknown, position: number): RawRecord {
  let last = '';
  while (last === '') last = (parts.pop() as string).trimEnd();
  parts.push(last);
  // Unlike `join`, `+` copies nothing yet.
  return { text: parts.reduce((text, part) => text + part), parts, value, position };
}

const recordTooLarge = (position: number, maxChars: number) =>
  tooLarge(`The record at position ${position} is longer than ${maxChars} characters. Raise maxRecordChars.`);
