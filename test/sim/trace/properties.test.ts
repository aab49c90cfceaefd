import { expect, test } from 'vitest';
import { withoutInternalJobs } from '../../../src/model/internal-jobs.ts';
import { partingOf } from '../../../src/model/parting.ts';
import { checkPrediction } from '../../../src/model/prediction.ts';
import { scratchDir } from '../../support.ts';
import { promiseProgram } from './promise-program.mjs';
import { checkProgram } from './properties.mjs';

test('the traces of random programs run the heads of their queues, and hold every promise job of real Node', async () => {
  const folder = scratchDir();
  const totals = { realJobs: 0, pairs: 0 };
  for (let seed = 0; seed < 12; seed++) {
    const model = { withoutInternalJobs, partingOf, checkPrediction };
    const { violations, realJobs, pairs } = await checkProgram(promiseProgram(seed), folder, model);
    expect(violations, `seed ${seed}`).toEqual([]);
    totals.realJobs += realJobs ?? 0;
    totals.pairs += pairs;
  }
  expect(totals.realJobs).toBeGreaterThan(100);
  expect(totals.pairs).toBeGreaterThan(5);
});
