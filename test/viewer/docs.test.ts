import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loopscope, root, scratchDir } from '../support.ts';

const manual = readFileSync(join(root, 'docs/viewer.md'), 'utf8');
const example = (language) => manual.split(`\`\`\`${language}\n`)[1].split('\n```')[0];

test('each example in the manual writes its page', async () => {
  const cwd = scratchDir();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/loopscope'));
  symlinkSync(join(root, 'examples'), join(cwd, 'examples'));
  for (const command of example('sh').split('\n')) {
    expect(await loopscope(command.split(' ').slice(1), { cwd }), command).toMatchObject({ status: 0 });
  }
  const pages = readdirSync(cwd).filter((file) => file.endsWith('.html'));
  expect(pages.sort()).toEqual(['compared.html', 'stalls.html']);
});
