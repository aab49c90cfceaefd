import { expect, test } from 'vitest';
import { loopscope } from '../support.ts';

test('a bad option gets one line and exit code 2', async () => {
  const { status, stderr } = await loopscope(['--nonsense']);
  expect(status).toBe(2);
  expect(stderr).toMatch(/^loopscope: unknown option '--nonsense'.*\[LOOPSCOPE_USAGE]\n$/);
});
