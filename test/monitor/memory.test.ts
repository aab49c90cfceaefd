import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node } from '../support.ts';
import { bareAndWatched } from './differential.ts';
import { project, readRecording } from './support.ts';

const logAndCount = (log, waitMs = 0) => `
  const kept = Array.from({ length: 50 }, () => { const body = {}; ${log}(body); return new WeakRef(body); });
  const count = () => { gc(); return kept.filter((body) => body.deref()).length; };
  const end = Date.now() + ${waitMs};
  (function check() { setTimeout(() => (count() && Date.now() < end ? check() : console.error('kept', count())), 50); })();`;

test.for([
  ['the main thread', logAndCount('console.log')],
  ['a worker', `new worker_threads.Worker(${JSON.stringify(logAndCount('console.log'))}, { eval: true })`],
  [
    'a worker with no preload',
    `new worker_threads.Worker('', { eval: true });
    new worker_threads.Worker(${JSON.stringify(`setTimeout(() => {${logAndCount('console.log', 30_000)}}, 500)`)}, { eval: true, execArgv: [] })`,
  ],
])('objects that %s logs are collected', async ([, code]) => {
  const { bare, watched } = await bareAndWatched(['--expose-gc', '-e', code]);
  expect(bare.stderr).toBe('kept 0\n');
  expect(watched).toEqual([bare, bare]);
});

test('objects are collected even through a console method that was saved before the monitor started', async () => {
  const code = `const { log } = console; require('loopscope').monitor(); ${logAndCount('log', 30_000)}`;
  expect((await node(['--expose-gc', '-e', code])).stderr).toBe('kept 0\n');
});

test('a long stall in recursive code stops costing memory, and sampling resumes after it', async () => {
  const cwd = project({
    'app.cjs': `const cell = new Int32Array(new SharedArrayBuffer(4));
      const left = (depth, bits) => (depth === 0 ? Atomics.wait(cell, 0, 0, 3) : (bits & 1 ? left : right)(depth - 1, bits >> 1));
      const right = (depth, bits) => left(depth, bits) + 1;
      const walk = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ) left(120, (Math.random() * 2 ** 30) | 0); };
      setTimeout(() => {
        const before = process.memoryUsage.rss();
        walk(12000);
        setTimeout(function later() { Atomics.wait(cell, 0, 0, 300); }, 1000);
        setTimeout(() => console.log((process.resourceUsage().maxRSS * 1024 - before) / 1e6), 1500);
      }, 100);`,
  });
  const { stdout } = await node(['-r', 'loopscope/register', 'app.cjs'], { cwd, env: { LOOPSCOPE_JSON: 'r.ndjson' } });
  expect(Number(stdout)).toBeLessThan(40);
  const { findings } = readRecording(join(cwd, 'r.ndjson'));
  expect(findings.find(({ durationMs }) => durationMs > 11_000)).toMatchObject({
    ongoing: false,
    culprit: { line: 2 },
  });
  expect(findings.map(({ culprit }) => culprit?.function)).toContain('later');
});
