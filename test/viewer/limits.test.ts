import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loopscope, scratchDir } from '../support.ts';

test('very long lines of source and output are cut', async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, 'long.cjs'), `console.log('x'.repeat(5000)); // ${'y'.repeat(5000)}`);
  await loopscope(['explain', '--html', 'long.html', 'long.cjs'], { cwd });
  const runs = readFileSync(join(cwd, 'long.html'), 'utf8').match(/x{100,}…|y{100,}…/g);
  expect(runs.map((run) => run.length)).toEqual([1001, 1001, 167]);
});
