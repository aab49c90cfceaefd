import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeStallsPage } from '../../src/report/html-stalls.ts';
import { packThreads } from '../../src/report/html-threads.ts';
import { loopscope, scratchDir } from '../support.ts';

test('too many findings are refused', () => {
  const recording = { findings: Array.from({ length: 200_001 }) };
  expect(() => writeStallsPage(join(scratchDir(), 'a.html'), { recording })).toThrow(
    expect.objectContaining({ code: 'LOOPSCOPE_HTML_TOO_LARGE' }),
  );
});

test('merged windows keep their peaks and their span', () => {
  const windows = Array.from({ length: 100_002 }, (_, second) => ({
    time: new Date(second * 1000).toISOString(),
    durationMs: 1000,
    delay: { maxMs: second === 3 ? 900 : 1 },
    utilization: second === 3 ? 1 : 0,
    poolWaitMs: second === 2 ? 70 : null,
  }));
  const [{ windows: merged }] = packThreads({ headers: [], findings: [], windows }, 0).threads;
  expect(merged.startMs).toHaveLength(50_001);
  expect(Object.fromEntries(Object.entries(merged).map(([name, column]) => [name, column.slice(0, 2)]))).toEqual({
    startMs: [0, 2000],
    durationMs: [2000, 2000],
    delayMs: [1, 900],
    utilization: [0, 0.5],
    poolWaitMs: [null, 70],
  });
});

test('very long lines of source and output are cut', async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, 'long.cjs'), `console.log('x'.repeat(5000)); // ${'y'.repeat(5000)}`);
  await loopscope(['explain', '--html', 'long.html', 'long.cjs'], { cwd });
  const runs = readFileSync(join(cwd, 'long.html'), 'utf8').match(/x{100,}…|y{100,}…/g);
  expect(runs.map((run) => run.length)).toEqual([1001, 1001, 167]);
});
