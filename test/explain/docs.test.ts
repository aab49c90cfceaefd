import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loopscope, root } from '../support.ts';
import { PATIENT } from './support.ts';

const page = (name) => readFileSync(join(root, 'docs', name), 'utf8');

test('the example in explain.md is what the command prints', async () => {
  const [, command, shown] = /```console\n\$ loopscope (.*)\n([^`]*)```/.exec(page('explain.md'));
  expect((await loopscope([...command.split(' '), ...PATIENT])).stdout).toContain(shown);
});
