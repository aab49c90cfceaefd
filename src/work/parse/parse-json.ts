import { isYieldDueAfter, yieldIfDue } from '../budget.ts';
import { badArgument } from '../errors.ts';
import { checkSize, inMemory, type JsonInput, textOf } from '../input.ts';
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_DEPTH, limit } from '../limits.ts';
import { isSmall, tryParse } from './native.ts';
import { Parser } from './parser.ts';
import { type Reviver, revive } from './revive.ts';
import { needsSource, takeRecords } from './source-text.ts';

export type { Reviver };

export type ParseOptions = {
  signal?: AbortSignal | undefined;
  reviver?: Reviver | undefined;
  /** Default 512 MiB. Text counts one byte for each character. */
  maxBytes?: number | undefined;
  /** Default 1,000,000. */
  maxDepth?: number | undefined;
};

/** Native parses this much in under a millisecond, and its copies stay out of V8's space for large objects. */
export const SLICE_CHARS = 60_000;

/** Gives what `JSON.parse` gives, and lets timers and I/O run meanwhile. */
export function parseJson<T = unknown>(input: JsonInput, options?: ParseOptions | Reviver | null): Promise<T> {
  return parseInSlices(input, typeof options === 'function' ? { reviver: options } : (options ?? {})) as Promise<T>;
}

export async function parseInSlices(input: JsonInput, options: ParseOptions, sliceChars = SLICE_CHARS) {
  const { signal, reviver } = options;
  if (reviver && typeof reviver !== 'function') throw badArgument('reviver', 'a function', reviver);
  const maxBytes = limit('maxBytes', options.maxBytes, DEFAULT_MAX_BYTES);
  const maxDepth = limit('maxDepth', options.maxDepth, DEFAULT_MAX_DEPTH);
  const whole = inMemory(input);
  const keepsSource = reviver ? needsSource(reviver) : false;
  let value: unknown;
  if (whole !== undefined) {
    signal?.throwIfAborted();
    checkSize(whole.length, maxBytes);
    if (isSmall(whole.length, sliceChars, maxDepth)) value = tryParse(whole.toString(), keepsSource);
    if (isYieldDueAfter(whole.length)) await yieldIfDue({ signal });
  }
  if (value === undefined) {
    const parser = new Parser(sliceChars, maxDepth, 0, keepsSource);
    for await (const text of textOf(input, { sliceChars, maxBytes, signal })) {
      parser.write(text);
      await catchUp(parser, signal);
    }
    parser.end();
    await catchUp(parser, signal);
    value = parser.value;
  }
  if (!reviver) return value;
  const record = keepsSource ? await takeRecords(value, signal) : undefined;
  return revive(record ? record.value : value, record, reviver, signal);
}

/** Parses as far as the text written so far allows. */
export async function catchUp(parser: Parser, signal: AbortSignal | undefined): Promise<void> {
  do {
    await yieldIfDue({ signal });
    if (parser.canStep) parser.step();
  } while (parser.canStep);
}
