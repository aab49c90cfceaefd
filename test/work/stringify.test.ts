import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { shapes } from './json-shapes.mjs';
import { stringifyJson, stringifyJsonStream } from '../../src/entries/work.ts';
import { node } from '../support.ts';
import { countTurns, spin } from './turns.ts';

test.for(Object.keys(shapes))('the shape %s is written as native writes it, whole or streamed', async (name) => {
  const value = JSON.parse(shapes[name](name === 'deep' ? 10_000 : 300_000));
  expect((await stringifyJson(value)) === JSON.stringify(value)).toBe(true);
  expect((await text(stringifyJsonStream(value, { space: 2 }))) === JSON.stringify(value, null, 2)).toBe(true);
});

test('strings of every length near a boundary are escaped as native escapes them', async () => {
  const lengths = [63, 64, 65, 2047, 2048, 2049, 31_999, 32_000, 32_001];
  const strings = lengths.flatMap((length) => ['', '🙂', '\ud83d', '\0', '"'].map((end) => 'x'.repeat(length) + end));
  const value = [strings, strings.map((key) => ({ [key]: key })), '\0'.repeat(2048), '\n'.repeat(64)];
  expect((await text(stringifyJsonStream(value))) === JSON.stringify(value)).toBe(true);
});

test("it takes native's arguments, or options", async () => {
  const value = { a: [1], b: 2 };
  expect(await stringifyJson(value, null, 2)).toBe(JSON.stringify(value, null, 2));
  expect(await stringifyJson(value, ['b'])).toBe('{"b":2}');
  expect(await stringifyJson(value, { replacer: ['b'], space: '\t' })).toBe('{\n\t"b": 2\n}');
  expect(await stringifyJson(undefined)).toBeUndefined();
  expect(await text(stringifyJsonStream(undefined))).toBe('');
});

test('a cycle or a BigInt is a TypeError that says where', async () => {
  const user = { friends: [] };
  user.friends.push(user);
  await expect(stringifyJson({ user })).rejects.toThrow(TypeError);
  await expect(text(stringifyJsonStream({ user }))).rejects.toMatchObject({
    code: 'LOOPSCOPE_JSON_CYCLE',
    message: expect.stringContaining('value["user"]["friends"][0]'),
  });
  await expect(stringifyJson([{ id: 1n }])).rejects.toMatchObject({
    name: 'TypeError',
    code: 'LOOPSCOPE_JSON_BIGINT',
    message: expect.stringContaining('value[0]["id"]'),
  });
});

test('far down, a shared value is fine and a cycle is not', async () => {
  const nest = (value, depth) => Array.from({ length: depth }).reduce((inner) => [inner], value);
  const shared = [];
  expect(await stringifyJson(nest([shared, shared], 50_000))).toBe(`${'['.repeat(50_000)}[[],[]]${']'.repeat(50_000)}`);
  shared.push(nest(shared, 100));
  await expect(stringifyJson(nest(shared, 100))).rejects.toMatchObject({ code: 'LOOPSCOPE_JSON_CYCLE' });
});

test('toJSON on built-in prototypes is called as native calls it', async () => {
  const script = `
    const { stringifyJson } = require('loopscope/work');
    BigInt.prototype.toJSON = function () { return String(this); };
    Array.prototype.toJSON = function () { return [...this, 'end']; };
    const value = [1n, Object(2n), Array(40).fill(3)];
    Promise.all([0, 1].map(async (space) => (await stringifyJson(value, null, space)) === JSON.stringify(value, null, space)))
      .then(console.log);`;
  expect((await node(['-e', script])).stdout).toBe('[ true, true ]\n');
});

test('calls may overlap, nest and fail without mixing their output', async () => {
  const inner = [];
  const toJSON = () => inner.push(stringifyJson({ in: 1 }), stringifyJson([1, 1n]).catch(String));
  const lists = ['a', 'b'].map((word) => Array.from({ length: 50_000 }, () => ({ word })));
  const texts = await Promise.all([...lists, ['x', { toJSON }, 'y']].map((value) => stringifyJson(value)));
  expect(texts).toEqual([...lists.map((list) => JSON.stringify(list)), '["x",2,"y"]']);
  expect(await inner[0]).toBe('{"in":1}');
});

test('slow toJSON calls that write little still let the loop turn', async () => {
  const turns = countTurns();
  await stringifyJson(Array(500).fill({ toJSON: () => spin(0.1) }));
  expect(turns.count).toBeGreaterThan(2);
});

test('the stream makes no more than its reader has room for', async () => {
  let reads = 0;
  const stream = stringifyJsonStream(Array(100_000).fill({ toJSON: () => ++reads && 'x'.repeat(100) }));
  await once(stream, 'readable');
  for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
  expect(reads).toBeLessThan(2000);
  expect((await text(stream)).length).toBe(100_000 * 103 + 1);
});

test('limits end an endless value', async () => {
  const endless = { toJSON: () => [endless] };
  await expect(stringifyJson(endless, { maxDepth: 1000 })).rejects.toMatchObject({ code: 'LOOPSCOPE_JSON_TOO_DEEP' });
  const tooLarge = { code: 'LOOPSCOPE_JSON_TOO_LARGE' };
  await expect(stringifyJson(Array(2 ** 31), { maxChars: 1e5 })).rejects.toMatchObject(tooLarge);
  await expect(text(stringifyJsonStream([12], { maxChars: 3 }))).rejects.toMatchObject(tooLarge);
});

test("an abort rejects with the signal's reason, and is the cause of a stream's error", async () => {
  await expect(stringifyJson(1, { signal: AbortSignal.abort('before') })).rejects.toBe('before');
  const controller = new AbortController();
  const { signal } = controller;
  setImmediate(() => controller.abort('during'));
  const streaming = text(stringifyJsonStream(Array(2 ** 31), { signal })).catch((error) => error);
  await expect(stringifyJson(Array(2 ** 31), { signal })).rejects.toBe('during');
  expect(await streaming).toMatchObject({ name: 'AbortError', cause: 'during' });
});

test.each([
  ['is emptied', (rows) => (rows.length = 0)],
  ['loses its first item', (rows) => rows.shift()],
  ['gains a first item', (rows) => rows.unshift({ id: -1 })],
  ['moves on as a queue does', (rows) => rows.push(rows.shift())],
  ['is reversed', (rows) => rows.reverse()],
])('an array that %s between slices is an error', async (_, change) => {
  for (const write of [stringifyJson, (value) => stringifyJsonStream(value).toArray()]) {
    const rows = Array.from({ length: 50_000 }, (_, id) => ({ id }));
    rows[10] = { toJSON: () => queueMicrotask(() => change(rows)) };
    await expect(write({ rows })).rejects.toMatchObject({
      code: 'LOOPSCOPE_JSON_CHANGED',
      message: expect.stringContaining('at value["rows"] changed'),
    });
  }
});

test('an array that only grows is written as it was', async () => {
  const rows = Array.from({ length: 50_000 }, (_, id) => ({ id }));
  const expected = JSON.stringify(rows);
  const writing = stringifyJson(rows);
  rows.push({ id: -1 });
  expect(await writing).toBe(expected);
});
