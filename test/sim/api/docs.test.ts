import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, root } from '../../support.ts';

const examples = ['simulate.md', 'explore.md'].flatMap((page) =>
  [...readFileSync(join(root, 'docs', page), 'utf8').matchAll(/```js\n(.*?)```/gs)].map(([, code], index) => [
    page,
    index + 1,
    code,
  ]),
);

test.each(examples)('%s: example %i prints what its comment says', async (_page, _number, code) => {
  const { stdout, stderr } = await node(['--input-type=module'], { input: code });
  expect({ stdout, stderr }).toEqual({ stdout: `${/console\.log.* \/\/ (.*)/.exec(code)[1]}\n`, stderr: '' });
});
