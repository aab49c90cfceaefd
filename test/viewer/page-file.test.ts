import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writePage } from '../../src/report/html.ts';
import { loopscope, root, scratchDir } from '../support.ts';

const COMMANDS = { run: 'app.cjs', report: '-', explain: 'app.cjs' };

function folderWithScript() {
  const cwd = scratchDir();
  writeFileSync(join(cwd, 'app.cjs'), "console.log('ran');");
  return cwd;
}

test.each(Object.entries(COMMANDS))(
  '%s refuses, before any work, to overwrite a file of the user',
  async (command, input) => {
    const cwd = folderWithScript();
    writeFileSync(join(cwd, 'index.html'), '<!doctype html><p>mine');
    const result = await loopscope([command, '--html', 'index.html', input], { cwd });
    expect(result).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('[LOOPSCOPE_HTML_EXISTS]') });
    expect(readFileSync(join(cwd, 'index.html'), 'utf8')).toBe('<!doctype html><p>mine');
  },
);

test.each([['missing/page.html'], ['.'], [''], ['app.cjs/page.html'], ['both', '--json', 'both']])(
  'run refuses --html %j before it starts the command',
  async (...args) => {
    const cwd = folderWithScript();
    const result = await loopscope(['run', '--html', ...args, 'app.cjs'], { cwd });
    expect(result).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining('[LOOPSCOPE_HTML_UNWRITABLE]'),
    });
    expect(existsSync(join(cwd, 'both'))).toBe(false);
  },
);

test('a file that the command itself puts in the way is kept', async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, 'app.cjs'), "require('node:fs').writeFileSync('out.html', 'mine');");
  const { stderr } = await loopscope(['run', '--html', 'out.html', 'app.cjs'], { cwd });
  expect(stderr).toContain('[LOOPSCOPE_HTML_EXISTS]');
  expect(readFileSync(join(cwd, 'out.html'), 'utf8')).toBe('mine');
});

test('an empty file or an earlier page is replaced', async () => {
  const cwd = folderWithScript();
  const file = join(cwd, '보고서 1.html');
  writeFileSync(file, '');
  expect((await loopscope(['report', '--html', file, '-'], { cwd })).status).toBe(0);
  writeFileSync(file, `\uFEFF${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`);
  expect((await loopscope(['explain', '--html', file, 'app.cjs'], { cwd })).status).toBe(0);
  expect(readFileSync(file, 'utf8')).toContain('"stdout":["ran"]');
});

test('data that is longer than a string can be is refused, and nothing is written', () => {
  const file = join(scratchDir(), 'page.html');
  const data = { toJSON: () => 'x'.repeat(2 ** 30) };
  expect(() => writePage(file, 'order', data)).toThrow(expect.objectContaining({ code: 'LOOPSCOPE_HTML_TOO_LARGE' }));
  expect(existsSync(file)).toBe(false);
});

test.each(['stalls', 'order'])('the %s page is under 250 kB before its data', (page) => {
  expect(statSync(join(root, 'dist', `${page}.html`)).size).toBeLessThan(250_000);
});
