import { appendFileSync, cpSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDir } from '../support.ts';
import { eventually, filesIn, serverFile, startCollector, storedLines } from './collector.ts';

const record = (id, padding = 10) => `{"id":"${id}","pad":"${'x'.repeat(padding)}"}`;

/** Posts from several clients until the collector is gone. One of them sends uploads that get a file of their own. */
function keepPosting(post) {
  const acknowledged = [];
  async function client(name) {
    for (let n = 0; ; n++) {
      const lines = Array.from({ length: name === 0 ? 300 : name }, (_, i) => record(`${name}.${n}.${i}`, 1000));
      const { status } = await post(lines.join('\n')).catch(() => ({}));
      if (status !== 201) return;
      acknowledged.push(...lines);
    }
  }
  return { acknowledged, done: Promise.all(Array.from({ length: 8 }, (_, name) => client(name))) };
}

test('after SIGKILL under load, every acknowledged record is there', async () => {
  const { child, exited, post, dir } = await startCollector({ env: { SEGMENT_BYTES: '100000' } });
  const { acknowledged, done } = keepPosting(post);
  await eventually(() => acknowledged.length).toBeGreaterThan(2000);
  child.kill('SIGKILL');
  await Promise.all([exited, done]);
  await startCollector({ dir });
  const stored = new Set(storedLines(dir));
  expect(acknowledged.filter((line) => !stored.has(line))).toEqual([]);
  expect(filesIn(dir, '.part')).toEqual([]);
});

test('after SIGTERM under load, exactly the acknowledged records are there', async () => {
  const { child, exited, post, dir } = await startCollector();
  const { acknowledged, done } = keepPosting(post);
  await eventually(() => acknowledged.length).toBeGreaterThan(1000);
  child.kill('SIGTERM');
  await done;
  expect(await exited).toEqual([0, null]);
  expect(storedLines(dir).toSorted().join() === acknowledged.toSorted().join()).toBe(true);
});

test('SIGTERM lets an upload finish, and does not wait for a silent connection', async () => {
  const { child, exited, begin, logged, url, dir } = await startCollector({ env: { DRAIN_MS: '600000' } });
  connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  const heavy = '{"type":"heavy"}';
  const { socket, answer } = await begin(heavy.length);
  child.kill('SIGTERM');
  await logged(/draining/);
  socket.write(heavy);
  expect(await answer).toMatch(/^HTTP.1.1 201.*connection: close/s);
  expect(await exited).toEqual([0, null]);
  expect(storedLines(dir)).toEqual([heavy]);
});

test('an upload that outlasts the drain is dropped whole', async () => {
  const { child, exited, begin, dir } = await startCollector({ env: { DRAIN_MS: '1' } });
  (await begin(1e6)).socket.write('{"a":1}\n'.repeat(100_000));
  await eventually(() => filesIn(dir, '.part')).toHaveLength(1);
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
  expect(filesIn(dir)).toEqual([]);
});

test('a write that fails half way gets 503 and is taken back', async () => {
  // The kernel cuts a write short at this file size, as it does on a full disk.
  const command = ['bash', '-c', 'ulimit -f 20; exec "$@"', 'bash', process.execPath, serverFile];
  const { post, dir } = await startCollector({ command });
  const [first, second] = [record('first', 15_000), record('second', 15_000)];
  expect(await post(first)).toMatchObject({ status: 201 });
  for (const body of [second, record('larger', 30_000), record('spilled', 400_000)]) {
    expect(await post(body)).toMatchObject({ status: 503, code: 'STORAGE_FAILED' });
    expect(storedLines(dir)).toEqual([first]);
    expect(filesIn(dir)).toHaveLength(1);
  }
  expect(await post(second)).toMatchObject({ status: 201 });
  expect(storedLines(dir)).toEqual([first, second]);
});

test('files of format 1 are repaired at start, and other files are left alone', async () => {
  const dir = join(scratchDir(), '기록 폴더');
  cpSync(join(import.meta.dirname, 'fixtures/data-v1'), dir, { recursive: true });
  writeFileSync(join(dir, 'logs-v1-long.ndjson'), `{}\n${'x'.repeat(200_000)}`);
  writeFileSync(join(dir, 'notes.part'), 'mine');
  await startCollector({ dir });
  expect(storedLines(dir)).toEqual(['{"id":9007199254740993}', '{"text":"한글"}', '{}']);
  expect(filesIn(dir, '.part')).toEqual(['notes.part']);
});

test('nothing is acknowledged into a segment that was moved away, or repaired by a second collector', async () => {
  const { post, dir } = await startCollector();
  await post(record('moved'));
  const moved = join(scratchDir(), 'moved');
  renameSync(join(dir, filesIn(dir)[0]), moved);
  expect(await post(record('kept'))).toMatchObject({ status: 201 });
  expect(readFileSync(moved, 'utf8')).toBe(`${record('moved')}\n`);
  appendFileSync(join(dir, filesIn(dir)[0]), '{"half');
  await startCollector({ dir });
  expect(await post(record('later'))).toMatchObject({ status: 201 });
  expect(storedLines(dir)).toEqual([record('kept'), record('later')]);
});

test('201 follows a sync that requests share, and a failed sync stores nothing', async () => {
  const watched = scratchDir();
  const command = [process.execPath, '--require', join(import.meta.dirname, 'fixtures/watch-syncs.cjs'), serverFile];
  const { post, dir } = await startCollector({ command, env: { WATCH_DIR: watched } });
  const syncedSizes = () => readFileSync(join(watched, 'synced-sizes'), 'utf8').trim().split('\n');
  await Promise.all(Array.from({ length: 100 }, () => post('{}')));
  expect(syncedSizes().at(-1)).toBe('300');
  expect(syncedSizes().length).toBeLessThan(50);
  writeFileSync(join(watched, 'fail'), '');
  expect(await post('{"lost":true}')).toMatchObject({ status: 503, code: 'STORAGE_FAILED' });
  expect(storedLines(dir)).toEqual(Array(100).fill('{}'));
});
