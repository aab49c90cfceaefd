import { expect, test } from 'vitest';
import { RepeatCap } from '../../../src/monitor/output/repeat-cap.ts';

test('however many stalls and culprits come, output is capped and every stall is counted', () => {
  const cap = new RepeatCap();
  let admitted = 0;
  for (let index = 0; index < 100_000; index++) {
    const culprit = { file: '/app.js', line: index % 5000, function: 'f' };
    const finding = {
      id: `${index}`,
      kind: 'block',
      culprit,
      caller: null,
      route: `GET /${index % 7}`,
      durationMs: 60,
      threadId: 0,
    };
    if (cap.admits(finding, index / 100)) admitted++;
  }
  const repeats = cap.takeRepeats(1000);
  expect(admitted).toBeLessThanOrEqual(1001 * 20);
  expect(admitted + repeats.reduce((total, { count }) => total + count, 0)).toBe(100_000);
  expect(cap.takeRepeats(1000)).toEqual([]);
});
