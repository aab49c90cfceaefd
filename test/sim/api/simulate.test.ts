import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer, get } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { node, scratchDir } from '../../support.ts';
import { failureOf, simulate, sleep } from './support.ts';

const HOUR_MS = 3_600_000;
const never = () => new Promise(() => {});

test('a day of retries passes at once, with file and HTTP I/O in between', async () => {
  const log = join(scratchDir(), 'attempts');
  const { reply, hours } = await simulate(async () => {
    const began = Date.now();
    const server = createServer((_, response) => response.end(Date.now() - began < 24 * HOUR_MS ? 'busy' : 'done'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    for (;;) {
      const [response] = await once(get(`http://127.0.0.1:${server.address().port}`), 'response');
      const reply = await text(response);
      await writeFile(log, `${reply}\n`, { flag: 'a' });
      if (reply === 'done') return { reply, hours: Math.round((Date.now() - began) / HOUR_MS) };
      await sleep(HOUR_MS);
    }
  });
  expect({ reply, hours }).toEqual({ reply: 'done', hours: 24 });
  expect(await readFile(log, 'utf8')).toBe(`${'busy\n'.repeat(24)}done\n`);
});

test('a socket times out after its timeout was set, cleared and set again', async () => {
  const waited = await simulate(async () => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const socket = connect(server.address().port, '127.0.0.1');
    const began = Date.now();
    await once(socket.setTimeout(9000).setTimeout(0).setTimeout(30), 'timeout');
    await once(socket.setTimeout(70), 'timeout');
    return Date.now() - began;
  });
  expect(waited).toBe(100);
});

test('everything is restored after a throw, and what the body left never runs', async () => {
  const events = ['uncaughtException', 'unhandledRejection', 'rejectionHandled'];
  const listeners = () => events.map((event) => process.listeners(event));
  const before = listeners();
  const error = new Error('thrown');
  let beats = 0;
  const outcome = simulate(async () => {
    process.on('unhandledRejection', () => {});
    await sleep(500 * HOUR_MS);
    setInterval(() => beats++, 1);
    throw error;
  });
  expect(await failureOf(outcome)).toBe(error);
  await sleep(3);
  expect(beats).toBe(0);
  expect(listeners()).toEqual(before);
  expect(Math.abs(Date.now() - performance.timeOrigin - performance.now())).toBeLessThan(HOUR_MS);
});

test('an error from I/O that the body did not await still fails it', async () => {
  const missing = join(scratchDir(), 'missing');
  expect(await failureOf(simulate(() => void readFile(missing)))).toMatchObject({ code: 'ENOENT' });
});

test('a seed fixes the order and Math.random, and other seeds give others', async () => {
  const body = async () => {
    const order = [];
    await Promise.all([...'abc'].map((name) => readFile(import.meta.filename).then(() => order.push(name))));
    return { order: order.join(''), random: Math.random() };
  };
  const results = [];
  for (let seed = 0; seed < 12; seed++) results.push(await simulate(body, { seed }));
  expect(await simulate(body, { seed: 7 })).toEqual(results[7]);
  expect(new Set(results.map(({ order }) => order)).size).toBeGreaterThan(1);
  expect(new Set(results.map(({ random }) => random)).size).toBe(12);
  expect((await simulate(body)).order).toBe('abc');
});

test("the caller's async context reaches the body and its timers", async () => {
  const storage = new AsyncLocalStorage();
  const read = () => new Promise((resolve) => setTimeout(() => resolve(storage.getStore()), 5));
  expect(await storage.run('caller', () => simulate(read))).toBe('caller');
});

test('a deadlock lists the await and what is still open', async () => {
  const error = await failureOf(simulate(() => once(createServer().listen(8123, '127.0.0.1'), 'close').then(() => {})));
  expect(error.code).toBe('LOOPSCOPE_DEADLOCK');
  expect(error.message).toMatch(/the await at \S*simulate\.test\.ts:\d+/);
  expect(error.message).toMatch(/server.*8123 at \S*simulate\.test\.ts:\d+/);
});

test('an interval cannot keep a stuck body going for ever', async () => {
  const error = await failureOf(simulate(() => (setInterval(() => {}, 25), never()), { maxCallbacks: 10_000 }));
  expect(error.code).toBe('LOOPSCOPE_DEADLOCK');
  expect(error.message).toMatch(/setInterval 25 ms at \S*simulate\.test\.ts:\d+/);
});

test.each([
  ['passes', () => {}],
  ['throws', () => Promise.reject(new Error('failed'))],
  ['meets an exception', () => (setImmediate(() => JSON.parse('')), sleep(5))],
  ['deadlocks', never],
  ['is endless', () => (setInterval(() => {}, 1000), never())],
])('afterEach runs in virtual time when the body %s', async (_, body) => {
  const open = new Set();
  let count = 0;
  const beforeEach = () => (open.add(++count), count);
  const afterEach = (id) => sleep(HOUR_MS).then(() => open.delete(id));
  await simulate(body, { beforeEach, afterEach, maxCallbacks: 5000 }).catch(() => {});
  expect(count).toBeGreaterThan(0);
  expect([...open]).toEqual([]);
});

test("a hook's error fails the run, but never hides the body's", async () => {
  const afterEach = () => Promise.reject(new Error('hook'));
  await expect(simulate(() => {}, { afterEach })).rejects.toThrow('hook');
  await expect(simulate(() => Promise.reject(new Error('body')), { afterEach })).rejects.toThrow('body');
  await expect(simulate(() => {}, { afterEach: never })).rejects.toThrow('An afterEach hook can never finish');
});

test('a body that something real resumes is still on virtual time', async () => {
  let resume;
  const outside = new Promise((resolve) => (resume = resolve));
  const outcome = simulate(async () => {
    await outside;
    const began = Date.now();
    await new Promise((resolve) => process.nextTick(() => setTimeout(resolve, HOUR_MS)));
    return Date.now() - began;
  });
  setImmediate(() => setImmediate(() => resume()));
  expect(await outcome).toBeGreaterThanOrEqual(HOUR_MS);
});

test('an AsyncLocalStorage that is first used inside a run works there and afterwards', async () => {
  const script = `
    const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    const readAfter = (ms) => storage.run(ms, () => sleep(ms).then(() => storage.getStore()));
    require('loopscope/sim').simulate(() => Promise.all([readAfter(1e8), readAfter(5)]))
      .then(async (inside) => console.log(...inside, await readAfter(20)));`;
  expect((await node(['-e', script])).stdout).toBe('100000000 5 20\n');
});

test('an escape is named with its line, or waited for if allowed', async () => {
  const script = `
    const { simulate } = require('loopscope/sim');
    const body = () => (require('node:v8').getHeapSnapshot().destroy(), 'waited');
    simulate(body).catch((error) => console.log(error.code, error.message))
      .then(() => simulate(body, { allow: { escapes: ['HEAPSNAPSHOT'] } })).then(console.log);`;
  const file = join(scratchDir(), 'escape.cjs');
  await writeFile(file, script.replace('loopscope/sim', join(import.meta.dirname, '../../../dist/sim.cjs')));
  const { stdout } = await node([file]);
  expect(stdout).toMatch(
    /^LOOPSCOPE_ESCAPE Real work of the type "HEAPSNAPSHOT" was started at \S*escape\.cjs:3,.*\nwaited\n$/,
  );
});

test('an error from outside still ends the process', async () => {
  const script = `
    setTimeout(() => Promise.reject(new Error('from outside')), 1);
    require('loopscope/sim').simulate(() => new Promise(() => setInterval(() => {}, 1)), { maxCallbacks: 1e12 });`;
  const { status, stderr } = await node(['-e', script]);
  expect(status).toBe(1);
  expect(stderr).toContain('Error: from outside');
});

test('a signal stops a run, and frees the process for the next', async () => {
  const stop = new AbortController();
  const reason = new Error('enough');
  const outcome = simulate(() => (setInterval(() => {}, 1), never()), { signal: stop.signal, maxCallbacks: 1e12 });
  setImmediate(() => stop.abort(reason));
  expect(await failureOf(outcome)).toBe(reason);
  expect(await simulate(() => 1)).toBe(1);
});

test('overlapping and nested simulations are refused, and the first goes on', async () => {
  const first = simulate(() => sleep(10).then(() => 'first'));
  await expect(simulate(() => {})).rejects.toMatchObject({ code: 'LOOPSCOPE_OVERLAP' });
  expect(await first).toBe('first');
  await expect(simulate(() => simulate(() => {}))).rejects.toMatchObject({ code: 'LOOPSCOPE_OVERLAP' });
});
