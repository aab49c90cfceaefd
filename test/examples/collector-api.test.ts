import { EventEmitter } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { shapes } from '../work/json-shapes.mjs';
import { watchConnections } from '../../examples/log-collector/connections.mjs';
import { node, root, scratchDir } from '../support.ts';
import { eventually, filesIn, serverFile, startCollector, storedLines } from './collector.ts';

const GZIP = { 'content-encoding': 'gzip' };
const large = shapes['non-ascii'](1e6);
const chunked = (body) => new Blob([body]).stream();

test('objects, arrays and NDJSON are stored a line each, with their text unchanged', async () => {
  const { post, dir } = await startCollector();
  const [a, b] = ['{"id":18446744073709551615,"n":1.0}', '{"text":"한글 🙂 \\n \ufffd"}'];
  const bodies = [
    [a, [a]],
    [`${a.replace(',', ',\r\n  ')} \r\n`, [a]],
    [`\ufeff[\n  ${a},\n  ${b}\n]`, [a, b]],
    [`${a}\r\n\r\n${b}`, [a, b]],
    ['[]', []],
  ];
  const expected = [];
  for (const [body, lines] of bodies) {
    for (const request of [[body], [chunked(body)], [gzipSync(body), GZIP]]) {
      expect(await post(...request)).toEqual({ status: 201 });
      expected.push(lines);
    }
  }
  expect(storedLines(dir)).toEqual(expected.flat());
});

test('a large upload is stored whole, as many records or as one', async () => {
  const { post, dir } = await startCollector();
  const one = `{"faces":"${'🙂'.repeat(300_000)}x${'🙂'.repeat(300_000)}",\n"list":${large}}`;
  expect(await post(gzipSync(large), GZIP)).toMatchObject({ status: 201 });
  expect(`[${storedLines(dir).join()}]` === large).toBe(true);
  expect(await post(one)).toEqual({ status: 201 });
  expect(storedLines(dir).includes(one.replace('\n', ''))).toBe(true);
});

test('characters split across chunks survive', async () => {
  const { url, dir } = await startCollector();
  const record = '{"text":"é한🙂"}';
  const body = ReadableStream.from(Array.from(Buffer.from(record), (byte) => Uint8Array.of(byte)));
  expect((await fetch(`${url}/logs`, { method: 'POST', body, duplex: 'half' })).status).toBe(201);
  expect(storedLines(dir)).toEqual([record]);
});

test('invalid input gets 400 with the position, and nothing of it is stored', async () => {
  const { post, dir } = await startCollector();
  const refusals = [
    [['{"a":tru}'], { code: 'INVALID_JSON', position: 8 }],
    [['{"a":1}\n{"b"\n'], { code: 'INVALID_JSON', position: 12, line: 2 }],
    [[large.slice(0, -1)], { code: 'INVALID_JSON', position: large.length - 1 }],
    [[`[x${large.repeat(8)}`], { code: 'INVALID_JSON', position: 1 }],
    [[gzipSync(`[x${large.repeat(8)}`, { level: 0 }), GZIP], { code: 'INVALID_JSON', position: 1 }],
    [[''], { code: 'INVALID_JSON', position: 0 }],
    [['[{},null]'], { code: 'NOT_AN_OBJECT', position: 4 }],
    [[Buffer.from('{"a":"é"}', 'latin1')], { code: 'INVALID_UTF8' }],
    [['{"a":1}', GZIP], { code: 'INVALID_GZIP' }],
    [[gzipSync(large).subarray(0, -4), GZIP], { code: 'INVALID_GZIP' }],
    [[Buffer.concat([gzipSync('{}\n'), Buffer.alloc(4), gzipSync('{}\n')]), GZIP], { code: 'INVALID_GZIP' }],
  ];
  for (const [request, refusal] of refusals)
    expect(await post(...request)).toMatchObject(Object.assign({ status: 400 }, refusal));
  expect(await post('{}', { 'content-encoding': 'br' })).toMatchObject({ status: 415 });
  expect(filesIn(dir)).toEqual([]);
});

test('limits count bytes as declared, as received and as unpacked', async () => {
  const { post, dir } = await startCollector({ env: { MAX_BODY_BYTES: '500000', MAX_RECORD_CHARS: '1000' } });
  const emptyMembers = Buffer.concat(Array(30_000).fill(gzipSync('')));
  for (const request of [
    [large],
    [chunked(large)],
    [gzipSync(large), GZIP],
    [chunked(emptyMembers), GZIP],
    [`{"a":"${'x'.repeat(1000)}"}`],
  ]) {
    expect(await post(...request)).toMatchObject({ status: 413, code: 'TOO_LARGE' });
  }
  expect(filesIn(dir)).toEqual([]);
  expect(await post(`${'{}'.padEnd(999)}\n`.repeat(500))).toEqual({ status: 201 });
  expect(storedLines(dir)).toHaveLength(500);
});

test('a full queue gets 503, until there is room again', async () => {
  const { post, begin, dir } = await startCollector({ env: { MAX_QUEUE_BYTES: '100000' } });
  const uploads = [await begin(90_000), await begin(90_000)];
  for (const { socket } of uploads) socket.write('{"a":"'.padEnd(80_000, 'x'));
  expect(await Promise.race(uploads.map(({ answer }) => answer))).toMatch(/^HTTP.1.1 503.*retry-after: 1.*QUEUE_FULL/s);
  for (const { socket } of uploads) socket.destroy();
  await eventually(() => post('{}'.padEnd(90_000))).toMatchObject({ status: 201 });
  expect(storedLines(dir)).toEqual(['{}']);
});

test('an aborted upload leaves nothing', async () => {
  const { begin, dir } = await startCollector();
  const lines = '{"a":1}\n'.repeat(100_000);
  const { socket } = await begin(lines.length + 8);
  socket.write(lines);
  await eventually(() => filesIn(dir, '.part')).toHaveLength(1);
  socket.destroy();
  await eventually(() => filesIn(dir)).toEqual([]);
});

test('heavy records are worked on before the answer, in a queue with a bound', async () => {
  const { post, dir } = await startCollector({ env: { MAX_HEAVY_RECORDS: '2' } });
  const heavy = '{"type":"heavy"}\n';
  const start = performance.now();
  expect(await post(heavy)).toEqual({ status: 201 });
  expect(performance.now() - start).toBeGreaterThanOrEqual(150);
  expect(await post(heavy.repeat(3))).toMatchObject({ status: 413 });
  const statuses = (await Promise.all(Array.from({ length: 20 }, () => post(heavy)))).map(({ status }) => status);
  expect(new Set(statuses)).toEqual(new Set([201, 503]));
  expect(storedLines(dir)).toHaveLength(1 + statuses.filter((status) => status === 201).length);
});

test('/health and the delay line give the delay; other requests are turned away', async () => {
  const { url, logged } = await startCollector();
  const delay = {
    status: expect.stringMatching(/^(ok|blocked)$/),
    meanDelayMs: expect.any(Number),
    maxDelayMs: expect.any(Number),
  };
  expect(await (await fetch(`${url}/health?probe`)).json()).toEqual(delay);
  for (const path of ['/', '/logs/1', '/constructor']) expect((await fetch(url + path)).status).toBe(404);
  const wrongMethod = await fetch(`${url}/logs`);
  expect([wrongMethod.status, wrongMethod.headers.get('allow')]).toEqual([405, 'POST']);
  expect(JSON.parse(await logged(/event loop delay/))).toMatchObject(delay);
});

test('a connection is closed once it has been quiet for a whole sweep', ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const server = new EventEmitter();
  watchConnections(server);
  const socket = Object.assign(new EventEmitter(), { bytesRead: 0, destroy: vi.fn() });
  server.emit('connection', socket);
  vi.advanceTimersToNextTimer();
  socket.bytesRead++;
  vi.advanceTimersToNextTimer();
  expect(socket.destroy).not.toHaveBeenCalled();
  vi.advanceTimersToNextTimer();
  expect(socket.destroy).toHaveBeenCalled();
});

test("a steady upload is not cut off at Node's five minutes", () => {
  const server = createServer();
  watchConnections(server);
  expect([server.requestTimeout, server.headersTimeout]).toEqual([3_600_000, 60_000]);
});

test('a bad setting stops it with a message', async () => {
  const { status, stderr } = await node([serverFile], { env: { PORT: 'http', DATA_DIR: scratchDir() } });
  expect(stderr).toBe('The collector cannot run: PORT is "http". Set it to a whole number from 0 to 65535.\n');
  expect(status).toBe(1);
});

test('the naive twin stores records too', async () => {
  const command = [process.execPath, join(root, 'examples/log-collector/naive.mjs')];
  const { post, dir } = await startCollector({ command });
  expect(await post('[{"a":1},{"type":"heavy"}]')).toEqual({ status: 201 });
  expect(storedLines(dir)).toEqual(['{"a":1}', '{"type":"heavy"}']);
});
