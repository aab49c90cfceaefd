import { Buffer } from 'node:buffer';
import { addAbortListener } from 'node:events';
import { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import types from 'node:util/types';
import { badArgument, tooLarge } from './errors.ts';

type Chunk = string | ArrayBufferView | ArrayBufferLike;
/** Text, UTF-8 bytes, or chunks of either: a Node stream, a web stream, any iterable. */
export type JsonInput = Chunk | AsyncIterable<Chunk> | Iterable<Chunk>;

type Reading = { sliceChars: number; maxBytes: number; signal: AbortSignal | undefined };

/** An input that is in memory as a whole, without copying it; undefined for any other. */
export function inMemory(input: unknown): string | Buffer | undefined {
  if (typeof input === 'string' || Buffer.isBuffer(input)) return input;
  if (ArrayBuffer.isView(input)) return Buffer.from(input.buffer, input.byteOffset, input.byteLength);
  return types.isAnyArrayBuffer(input) ? Buffer.from(input) : undefined;
}

export function checkSize(bytes: number, maxBytes: number): void {
  if (bytes <= maxBytes) return;
  throw tooLarge(`The JSON is larger than ${maxBytes} bytes. Read it with readRecords(), or raise maxBytes.`);
}

/** The input as text. Bytes are decoded a slice at a time; text comes in the pieces it was given in. */
export async function* textOf(input: JsonInput, { sliceChars, maxBytes, signal }: Reading): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let bytes = 0;
  for await (const given of chunksOf(input, signal)) {
    const chunk = inMemory(given);
    if (chunk === undefined) throw badArgument('A chunk of the input', 'chunks of text or bytes', given);
    bytes += chunk.length;
    checkSize(bytes, maxBytes);
    if (typeof chunk === 'string') yield decoder.end() + chunk;
    else for (let at = 0; at < chunk.length; at += sliceChars) yield decoder.write(chunk.subarray(at, at + sliceChars));
  }
  yield decoder.end();
}

function chunksOf(input: unknown, signal: AbortSignal | undefined): AsyncIterable<unknown> | Iterable<unknown> {
  if (inMemory(input) !== undefined) return [input];
  if (typeof input === 'object' && input !== null) {
    if (Symbol.asyncIterator in input) {
      const chunks = input as AsyncIterable<unknown>;
      return signal ? untilAborted(chunks, signal) : chunks;
    }
    if (Symbol.iterator in input) return input as Iterable<unknown>;
  }
  throw badArgument('The input', 'text, bytes or a stream, such as response.body or blob.stream()', input);
}

/** An abort must end the wait for a source that has gone quiet, and release the source. */
async function* untilAborted(chunks: AsyncIterable<unknown>, signal: AbortSignal): AsyncGenerator<unknown> {
  const source = open(chunks);
  let interrupt: ((reason: unknown) => void) | undefined;
  const listener = addAbortListener(signal, () => interrupt?.(signal.reason));
  try {
    for (;;) {
      const result = await new Promise<{ done?: boolean; value?: unknown }>((resolve, reject) => {
        interrupt = reject;
        source.next().then(resolve, reject);
        signal.throwIfAborted();
      });
      if (result.done) return;
      yield result.value;
    }
  } finally {
    listener[Symbol.dispose]();
    // Not awaited: an iterator's return() queues behind its pending next().
    source.close().catch(() => {});
  }
}

function open(chunks: AsyncIterable<unknown>) {
  if ('getReader' in chunks) {
    const reader = (chunks as ReadableStream<unknown>).getReader();
    return { next: () => reader.read(), close: () => reader.cancel() };
  }
  const iterator = chunks[Symbol.asyncIterator]();
  let waiting = false;
  return {
    async next() {
      waiting = true;
      const result = await iterator.next();
      waiting = false;
      return result;
    },
    async close() {
      if (waiting && chunks instanceof Readable) chunks.destroy();
      await iterator.return?.();
    },
  };
}
