import { PassThrough, Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { readRawRecords, readRecords } from '../../src/entries/work.ts';
import { node } from '../support.ts';
import { countTurns, spin } from './turns.ts';

async function all(records) {
  const found = [];
  for await (const record of records) found.push(record);
  return found;
}

test.for([
  ['an array', '[{"a":1}, null ,"]"]', [{ a: 1 }, null, ']']],
  ['NDJSON as Windows saves it', '\ufeff{"a":1}\r\n\r\n2\r\n', [{ a: 1 }, 2]],
  ['one object over several lines', '{\n  "a": 1\n}\n', [{ a: 1 }]],
  ['an empty array', ' [ ] ', []],
  ['nothing', '\n', []],
])('%s is recognised', async ([, text, records]) => {
  expect(await all(readRecords(Buffer.from(text)))).toEqual(records);
});

test('lines that are arrays need the format, and the error says so', async () => {
  await expect(all(readRecords('[1]\n[2]'))).rejects.toThrow("pass format: 'ndjson'");
  expect(await all(readRecords('[1]\n[2]', { format: 'ndjson' }))).toEqual([[1], [2]]);
  await expect(all(readRecords('{}', { format: 'array' }))).rejects.toMatchObject({ position: 0 });
  await expect(all(readRecords('', { format: 'csv' }))).rejects.toMatchObject({ code: 'LOOPSCOPE_BAD_ARGUMENT' });
});

test('a broken line is named, after the records before it', async () => {
  const records = readRecords('{"a":1}\n\n{"b":\n{"c":3}\n');
  expect((await records.next()).value).toEqual({ a: 1 });
  await expect(records.next()).rejects.toMatchObject({ line: 3, position: 14 });
});

test('raw text keeps every digit of a 64-bit id', async () => {
  const [record] = await all(readRawRecords('[ {"id":9007199254740993} ]'));
  const text = '{"id":9007199254740993}';
  expect(record).toEqual({ text, parts: [text], value: { id: 9007199254740992 }, position: 2 });
});

test.for(['[{"a":1}', '{"a":1}\n'])('a record of the live stream %j comes without waiting for more', async (start) => {
  const stream = new PassThrough();
  stream.write(start);
  const records = readRecords(stream);
  expect((await records.next()).value).toEqual({ a: 1 });
  await records.return();
  expect(stream.destroyed).toBe(true);
});

test('a record may be larger than a slice, up to the limit', async () => {
  const text = JSON.stringify([1, { list: Array(50_000).fill('é"') }, 2]);
  expect(JSON.stringify(await all(readRecords(Buffer.from(text)))) === text).toBe(true);
  await expect(all(readRecords(text, { maxRecordChars: 1e5 }))).rejects.toMatchObject({
    code: 'LOOPSCOPE_JSON_TOO_LARGE',
    message: expect.stringContaining('position 3'),
  });
  await expect(all(readRecords('[[[1]]]', { maxDepth: 1 }))).rejects.toMatchObject({ code: 'LOOPSCOPE_JSON_TOO_DEEP' });
});

test("the caller's work on records is sliced too", async () => {
  const turns = countTurns();
  for await (const _ of readRecords('[1,2,3,4]')) spin(6);
  expect(turns.count).toBeGreaterThanOrEqual(3);
});

test('no record follows an abort', async () => {
  const controller = new AbortController();
  const records = readRecords(Readable.from(['[1,2]']), { signal: controller.signal });
  await records.next();
  controller.abort('stop');
  await expect(records.next()).rejects.toBe('stop');
});

test('100 MB of records pass through a heap of 24 MB', async () => {
  const script = `
    import { readRawRecords } from 'loopscope/work';
    const chunk = Buffer.from(('{"message":"' + 'x'.repeat(985) + '"},').repeat(50));
    function* input() { yield '['; for (let i = 0; i < 2000; i++) yield chunk; yield '0]'; }
    let count = 0;
    for await (const record of readRawRecords(input())) count++;
    console.log(count);`;
  const { stdout } = await node(['--max-old-space-size=24', '--input-type=module', '-e', script]);
  expect(stdout).toBe('100001\n');
});
