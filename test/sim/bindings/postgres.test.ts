import { expect, test } from 'vitest';
import { initdb, startPostgres } from '../../databases.ts';
import { report } from './support.ts';

test.skipIf(!initdb)('a lost update through pg is found against a real PostgreSQL', async () => {
  const { refused, slow, race, runs } = await report('postgres', [String(await startPostgres())]);
  expect(refused).toBe('LOOPSCOPE_REFUSED');
  expect(slow).toEqual(['answered', 24]);
  // On a machine so slow that the first deposit takes 40 ms, the ordinary schedule loses the update too.
  expect(race.cause ?? race.message).toContain('an update was lost');
  if (race.code === 'LOOPSCOPE_RACE') expect(race.message).toContain('best-effort');
  expect(runs).toBe(15);
});
