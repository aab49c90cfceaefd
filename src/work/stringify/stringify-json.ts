import { Readable } from 'node:stream';
import types from 'node:util/types';
import { isYieldDueAfter, yieldIfDue } from '../budget.ts';
import { tooLarge } from '../errors.ts';
import { DEFAULT_MAX_DEPTH, limit, MAX_STRING_CHARS } from '../limits.ts';
import { type Format, type ReplacerFunction, Serializer } from './serializer.ts';

export type Replacer = ReplacerFunction | readonly (string | number)[];

export type StringifyOptions = {
  signal?: AbortSignal | undefined;
  replacer?: Replacer | null | undefined;
  space?: string | number | undefined;
  /** By default, and at most, the longest string that V8 holds. A stream has no limit by default. */
  maxChars?: number | undefined;
  /** Default 1,000,000. */
  maxDepth?: number | undefined;
};

/** Options, or the second argument of `JSON.stringify`. */
type Second = StringifyOptions | Replacer | null | undefined;

const SLICE_CHARS = 32_000;

/** Gives what `JSON.stringify` gives, and lets timers and I/O run meanwhile. Leave `value` unchanged until it ends. */
export function stringifyJson(value: unknown, options?: Second, space?: string | number): Promise<string> {
  // Typed as `JSON.stringify` is, which also gives undefined for a value with no JSON form.
  return stringifyInSlices(value, optionsFrom(options, space)) as Promise<string>;
}

/** The same text as a stream of UTF-8 bytes, made only as fast as it is read. */
export function stringifyJsonStream(value: unknown, second?: Second, space?: string | number): Readable {
  const options = optionsFrom(second, space);
  const { signal } = options;
  const serializer = serializerFor(value, options, SLICE_CHARS);
  const maxChars = limit('maxChars', options.maxChars, Infinity);
  async function* slices() {
    for (let chars = 0; !serializer.done; ) {
      await yieldIfDue({ signal });
      const slice = serializer.step();
      chars += slice.length;
      checkLength(chars, maxChars);
      if (slice !== '') yield slice;
    }
  }
  return Readable.from(slices(), { objectMode: false, signal });
}

export async function stringifyInSlices(value: unknown, options: StringifyOptions, sliceChars = SLICE_CHARS) {
  const { signal } = options;
  const serializer = serializerFor(value, options, sliceChars);
  const maxChars = Math.min(limit('maxChars', options.maxChars, Infinity), MAX_STRING_CHARS);
  signal?.throwIfAborted();
  let text = '';
  for (;;) {
    const slice = serializer.step();
    checkLength(text.length + slice.length, maxChars);
    text += slice;
    if (!serializer.done || isYieldDueAfter(slice.length)) await yieldIfDue({ signal });
    if (serializer.done) return text === '' ? undefined : text;
  }
}

function optionsFrom(second: Second, space: string | number | undefined): StringifyOptions {
  if (typeof second === 'function' || Array.isArray(second)) return { replacer: second as Replacer, space };
  const options = (second ?? {}) as StringifyOptions;
  return space === undefined ? options : { ...options, space };
}

function serializerFor(value: unknown, { replacer, space, maxDepth }: StringifyOptions, sliceChars: number) {
  const format: Format = {
    replacer: typeof replacer === 'function' ? replacer : undefined,
    onlyKeys: Array.isArray(replacer) ? [...new Set(replacer.filter(isKey).map(String))] : undefined,
    gap: space === undefined ? undefined : gapOf(space),
  };
  return new Serializer(value, format, limit('maxDepth', maxDepth, DEFAULT_MAX_DEPTH), sliceChars);
}

const isKey = (key: unknown): boolean =>
  typeof key === 'string' || typeof key === 'number' || types.isStringObject(key) || types.isNumberObject(key);

/** Asks native, which has its own ways with fractions, boxed values and long strings. */
function gapOf(space: string | number): string | undefined {
  const sample = JSON.stringify(Object.setPrototypeOf([0], null), null, space);
  return sample === '[0]' ? undefined : sample.slice('[\n'.length, -'0\n]'.length);
}

function checkLength(chars: number, maxChars: number): void {
  if (chars <= maxChars) return;
  const next = maxChars === MAX_STRING_CHARS ? 'Use stringifyJsonStream().' : 'Write less, or raise maxChars.';
  throw tooLarge(`The JSON would be longer than ${maxChars} characters. ${next}`);
}
