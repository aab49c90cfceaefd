import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, root, scratchDir } from '../support.ts';
import { startCollector, storedLines } from '../examples/collector.ts';

const read = (file) => readFileSync(join(root, file), 'utf8');
const blocks = (page, language) =>
  Array.from(read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

/** A folder in which `loopscope` is installed. */
function project() {
  const dir = scratchDir();
  mkdirSync(join(dir, 'node_modules'));
  symlinkSync(root, join(dir, 'node_modules/loopscope'), 'junction');
  return dir;
}

test.for(blocks('docs/work.md', 'js'))('example %# of docs/work.md prints what it says', async (code) => {
  const cwd = project();
  writeFileSync(join(cwd, 'orders.json'), '[{"total":12},{"total":30}]');
  writeFileSync(join(cwd, 'example.mjs'), code);
  const promised = Array.from(code.matchAll(/\/\/ → (.*)/g), ([, line]) => `${line}\n`).join('');
  expect(await node(['example.mjs'], { cwd })).toMatchObject({ stdout: promised, stderr: '', status: 0 });
});

test('the lines that the walk-through blames are those of the example', () => {
  const blamed = [...read('docs/collector.md').matchAll(/^ {2}(examples\S+):(\d+) in .*?^ {2}> \2 \| (.*?)$/gms)];
  expect(blamed).toHaveLength(2);
  for (const [, file, line, text] of blamed) expect(read(file).split('\n')[line - 1]).toBe(text);
});

test("the walk-through's fix applies, and takes its load", async () => {
  const cwd = project();
  cpSync(join(root, 'examples/log-collector'), cwd, { recursive: true });
  let source = read('examples/log-collector/naive.mjs');
  for (const hunk of blocks('docs/collector.md', 'diff')[0].trim().split('\n\n')) {
    const [removed, ...added] = hunk.split('\n').map((line) => line.slice(1));
    expect(source).toContain(removed);
    source = source.replace(removed, added.join('\n'));
  }
  writeFileSync(join(cwd, 'naive.mjs'), source);
  const { url, dir } = await startCollector({ command: [process.execPath, join(cwd, 'naive.mjs')] });
  const { stdout } = await node(['load.mjs'], { cwd, env: { PORT: new URL(url).port } });
  expect(stdout).toMatch(/^During a 30 MB upload, .* ms\nDuring a heavy record, .* ms\n$/);
  expect(storedLines(dir).length).toBe(225_001);
});
