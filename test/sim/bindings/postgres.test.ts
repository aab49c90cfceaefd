import { expect, test } from 'vitest';
import { initdb, startPostgres } from '../../databases.ts';
import { report } from './support.ts';

test.skipIf(!initdb)('a lost update through pg is found against a real PostgreSQL', async () => {
  const { refused, slow, race, runs } = await report('postgres', [String(await startPostgres())]);
  expect(refused).toBe('LOOPSCOPE_REFUSED');
  expect(slow).toEqual(['answered', 24]);
  expect(race).toMatchObject({
    code: 'LOOPSCOPE_RACE',
    cause: 'an update was lost',
    message: expect.stringContaining('best-effort'),
  });
  expect(runs).toBe(15);
});
