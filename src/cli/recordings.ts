import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import type { Recording } from '../model/recording.ts';
import { DETAIL, RecordingReader, type Revise } from '../model/recording-reader.ts';

/** A finding's fields, in a form that holds no JSON record, such as YAML or flattened columns. */
const FINDING_FIELDS = [/\bdurationMs\b/, /\bculprit\b/, /\bthreadId\b/];

/** The first two bytes of a stream, and the whole of it. */
async function peek(stream: AsyncIterable<Buffer>): Promise<[magic: string, whole: Readable]> {
  const chunks = stream[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 2) {
    const next = await chunks.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return [head.toString('hex', 0, 2), Readable.from(whole(), { objectMode: false })];
}

async function* textOf(stream: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const [magic, bytes] = await peek(stream);
  // An error in either stream reaches the reader through the last one.
  if (magic === '1f8b') return yield* textOf(pipeline(bytes, createGunzip({ chunkSize: 1 << 16 }), () => {}));
  const decoder = new TextDecoder({ fffe: 'utf-16le', feff: 'utf-16be' }[magic] ?? 'utf-8');
  for await (const chunk of bytes) yield decoder.decode(chunk, { stream: true });
}

/** Reads one input to its end, and says whether it was empty. */
async function readInto(reader: RecordingReader, path: string): Promise<boolean> {
  let [records, isEmpty, isForeign] = [0, true, false];
  const damagedBefore = reader.damaged;
  for await (const text of textOf(path === '-' ? process.stdin : createReadStream(path))) {
    records += reader.write(text).length;
    isEmpty &&= text.trim() === '';
    isForeign ||= records === 0 && (text.includes('\0') || FINDING_FIELDS.every((field) => field.test(text)));
  }
  records += reader.write('', true).length;
  // A healthy service's log holds no records, so on standard input only what cannot be read is an error.
  if (records > 0 || (path === '-' && !isForeign)) return isEmpty;
  const name = path === '-' ? 'Standard input' : path;
  const what =
    reader.damaged > damagedBefore ? 'only damaged loopscope records' : 'no loopscope records that can be read';
  const message = `${name} holds ${what}. Give JSON text, plain or gzipped, from \`loopscope run --json FILE\`, LOOPSCOPE_JSON or a log.`;
  throw new LoopscopeError('LOOPSCOPE_NOT_A_RECORDING', message);
}

/** Reads and merges recordings or logs. `-` is standard input. */
export async function readRecordings(
  paths: readonly string[],
  detail = DETAIL.summary,
  revise?: Revise,
): Promise<Recording> {
  const reader = new RecordingReader(detail, revise);
  let wasEmpty = false;
  for (const path of paths) {
    try {
      wasEmpty = (await readInto(reader, path)) || wasEmpty;
    } catch (error) {
      if (error instanceof LoopscopeError) throw error;
      const message = `Cannot read ${path} (${messageOf(error)}). Check the path, and that the file is whole.`;
      throw new LoopscopeError('LOOPSCOPE_UNREADABLE', message, { cause: error });
    }
  }
  const recording = reader.read();
  const reason = 'standard input was empty, as it is when the command before it fails';
  if (wasEmpty) recording.lost.push({ type: 'lost', time: '', hostname: '', pid: 0, threadId: 0, count: 0, reason });
  return recording;
}
