import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, root } from '../../support.ts';

test('the example in docs/io.md prints what it says', async () => {
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync(join(root, 'docs/io.md'), 'utf8'));
  expect(await node(['--input-type=module', '-e', code])).toMatchObject({ stdout: '42\n', stderr: '' });
});
