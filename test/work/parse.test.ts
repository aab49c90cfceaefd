import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test, vi } from 'vitest';
import { shapes } from './json-shapes.mjs';
import { JsonSyntaxError, parseJson } from '../../src/entries/work.ts';
import { SLICE_CHARS } from '../../src/work/parse/parse-json.ts';
import { node, scratchDir } from '../support.ts';
import { countTurns } from './turns.ts';

const large = shapes['non-ascii'](300_000);

test.for(Object.keys(shapes))('the shape %s is parsed in slices, with few native calls', async (name) => {
  const text = shapes[name](1e6);
  const parse = vi.spyOn(JSON, 'parse');
  const value = await parseJson(Buffer.from(text));
  const lengths = parse.mock.calls.map(([slice]) => slice.length);
  parse.mockRestore();
  expect(JSON.stringify(value) === JSON.stringify(JSON.parse(text))).toBe(true);
  expect(Math.max(...lengths)).toBeLessThanOrEqual(SLICE_CHARS + 2);
  expect(lengths.length).toBeLessThan(1000);
  expect(lengths.reduce((a, b) => a + b)).toBeLessThan(text.length * 1.3);
});

test('the loop turns during a large parse, and not during a small one', async () => {
  await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
  const turns = countTurns();
  expect(await parseJson('{"a":[1]}')).toEqual({ a: [1] });
  expect(turns.count).toBe(0);
  await parseJson(`[${Array(60).fill(large).join()}]`);
  expect(turns.count).toBeGreaterThan(2);
});

describe.for([
  ['small', '{"é":[-0,"🙂"]}'],
  ['large', large],
])('a %s input', ([, text]) => {
  const bytes = Buffer.from(text);
  const padded = Uint8Array.from([9, 9, ...bytes, 9]);
  test.for(
    Object.entries({
      'text with a byte order mark': () => `\ufeff${text}`,
      'bytes with a byte order mark': () => Buffer.from(`\ufeff${text}\r\n`),
      'part of a Uint8Array': () => padded.subarray(2, -1),
      'a DataView': () => new DataView(padded.buffer, 2, bytes.length),
      'an ArrayBuffer': () => padded.buffer.slice(2, -1),
      'a web stream': () => new Blob([bytes]).stream(),
      'a stream of text': () => Readable.from([text.slice(0, 9), text.slice(9)]),
      'a file stream': () => {
        const file = join(scratchDir(), '기록 1.json');
        writeFileSync(file, bytes);
        return createReadStream(file, { highWaterMark: 1001 });
      },
    }),
  )('as %s', async ([, input]) => {
    const value = await parseJson(input(), { signal: new AbortController().signal });
    expect(isDeepStrictEqual(value, JSON.parse(text))).toBe(true);
  });
});

test('a fault is a SyntaxError with its position in the whole input, and shows none of the text', async () => {
  const text = `{"a":${large},"secret":tru}`;
  const error = await parseJson(Buffer.from(text)).catch((caught) => caught);
  expect(error).toBeInstanceOf(SyntaxError);
  expect(error).toBeInstanceOf(JsonSyntaxError);
  expect(error).toMatchObject({
    code: 'LOOPSCOPE_JSON_SYNTAX',
    position: text.length - 1,
    message: `Unexpected '}' in JSON at position ${text.length - 1}. Correct the input there.`,
  });
  await expect(parseJson('')).rejects.toThrow('Unexpected end of JSON at position 0');
  await expect(parseJson('\ufeff\ufeff1')).rejects.toThrow('Unexpected U+FEFF in JSON at position 1');
  await expect(parseJson('"\x1b[2J"')).rejects.toThrow('Unexpected U+001B');
});

test('a late __proto__ key is an own property, also with frozen prototypes', async () => {
  const script = `
    const { parseJson } = require('loopscope/work');
    Object.freeze(Object.prototype);
    const text = '{"a":"' + 'x'.repeat(2e5) + '","__proto__":{"admin":true},"toString":1}';
    parseJson(text).then((value) => console.log(Object.keys(value).join(), value.admin));`;
  expect((await node(['-e', script])).stdout).toBe('a,__proto__,toString undefined\n');
});

test('a reviver may be the second argument', async () => {
  expect(await parseJson('{"n":1}', (key, value) => (key === 'n' ? value + 1 : value))).toEqual({ n: 2 });
});

test('deep nesting, long numbers, long keys and long gaps parse', async () => {
  let value = await parseJson(`${'[{"a":'.repeat(100_000)}7${'}]'.repeat(100_000)}`);
  for (let level = 0; level < 100_000; level++) value = value[0].a;
  expect(value).toBe(7);
  const text = `{"${'k'.repeat(2e5)}"${' '.repeat(2e5)}:0.${'3'.repeat(2e6)}}`;
  expect(isDeepStrictEqual(await parseJson(Buffer.from(text)), JSON.parse(text))).toBe(true);
});

test('limits end an endless input', async () => {
  function* endless(first, next) {
    yield first;
    for (;;) yield next.repeat(10_000);
  }
  const tooLarge = { code: 'LOOPSCOPE_JSON_TOO_LARGE' };
  await expect(parseJson(endless('[', '1,'), { maxBytes: 1e6 })).rejects.toMatchObject(tooLarge);
  await expect(parseJson('[12]', { maxBytes: 3 })).rejects.toMatchObject(tooLarge);
  expect(await parseJson('[1]', { maxBytes: 3 })).toEqual([1]);
  await expect(parseJson(endless('', '['))).rejects.toMatchObject({ code: 'LOOPSCOPE_JSON_TOO_DEEP' });
});

test.for([[undefined], [42], [{ a: 1 }], [[{ a: 1 }]], [Promise.resolve('1')], ['1', { maxBytes: Number.NaN }]])(
  'the arguments %o are refused',
  (args) => expect(parseJson(...args)).rejects.toMatchObject({ code: 'LOOPSCOPE_BAD_ARGUMENT' }),
);

test("an abort rejects with the signal's reason, before or during the work", async () => {
  await expect(parseJson('1', { signal: AbortSignal.abort('before') })).rejects.toBe('before');
  const controller = new AbortController();
  setImmediate(() => controller.abort('during'));
  const parsing = parseJson(`[${Array(60).fill(large).join()}]`, { signal: controller.signal });
  await expect(parsing).rejects.toBe('during');
});

test('an abort ends the wait for a quiet stream, and closes it', async () => {
  const cancel = vi.fn();
  const stream = new PassThrough();
  for (const input of [stream, new ReadableStream({ cancel })]) {
    const controller = new AbortController();
    setImmediate(() => controller.abort('quiet'));
    await expect(parseJson(input, { signal: controller.signal })).rejects.toBe('quiet');
  }
  expect(stream.destroyed).toBe(true);
  expect(cancel).toHaveBeenCalledOnce();
});

test("a stream's error is passed on, and a fault closes the stream", async () => {
  const missing = createReadStream(join(scratchDir(), 'missing'));
  await expect(parseJson(missing)).rejects.toMatchObject({ code: 'ENOENT' });
  const stream = new PassThrough();
  stream.write(`[x${large}`);
  await expect(parseJson(stream)).rejects.toMatchObject({ position: 1 });
  expect(stream.destroyed).toBe(true);
});
