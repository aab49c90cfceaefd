import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../monitor/support.ts';
import { loopscope } from '../support.ts';

const APP = `const { label } = require('loopscope');
setTimeout(() => label('nightly "job"', async () => {
  await new Promise(setImmediate);
  await require('node:fs/promises').stat(__filename);
}), 20);
if (!process.send) require('node:child_process').fork(__filename);`;

test('a trace has each callback of each process, with its phase and request, and replaces an earlier trace', async () => {
  const cwd = project({ 'app.cjs': APP }, '추적 folder');
  for (let run = 0; run < 2; run++)
    expect((await loopscope(['run', '--trace', 'trace.json', 'app.cjs'], { cwd })).status).toBe(0);
  const callbacks = JSON.parse(readFileSync(join(cwd, 'trace.json'), 'utf8')).filter(({ ph }) => ph === 'X');
  const pids = new Set(callbacks.map(({ pid }) => pid));
  expect(pids.size).toBe(2);
  for (const pid of pids) {
    const own = callbacks.filter((event) => event.pid === pid);
    const labelled = own.filter(({ name }) => name === 'nightly "job"');
    expect([...new Set(labelled.map(({ cat }) => cat))]).toEqual(['timers', 'check', 'poll']);
    expect(labelled.map(({ args }) => args.askedAt)).toContain('app.cjs:4');
    for (const [index, { ts }] of own.slice(1).entries())
      expect(ts).toBeGreaterThan(own[index].ts + own[index].dur - 0.01);
  }
  expect(statSync(join(cwd, 'trace.json')).mode & 0o077).toBe(0);
  expect(readdirSync(cwd).sort()).toEqual(['app.cjs', 'node_modules', 'trace.json']);
});

test.for([[['--trace', 'app.cjs']], [['--trace', 'missing/trace.json']], [['--trace', 'same', '--json', 'same']]])(
  '%j is refused before anything runs',
  async ([options]) => {
    const cwd = project({ 'app.cjs': "console.log('ran')" });
    const { status, stdout, stderr } = await loopscope(['run', ...options, 'app.cjs'], { cwd });
    expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
    expect(stderr).toContain('LOOPSCOPE_UNWRITABLE');
    expect(readFileSync(join(cwd, 'app.cjs'), 'utf8')).toBe("console.log('ran')");
  },
);
