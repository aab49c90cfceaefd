import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DelayTally } from '../../src/model/delay.ts';
import { formatMs } from '../../src/model/format.ts';
import { unlistedRows } from '../../src/model/load.ts';
import { verdictSentence } from '../../src/model/summary.ts';
import { at, finding, header, place, summaryOf, times, windowAt } from './support.ts';

test('overload is reported beside a stall, and a stall alone is not overload', () => {
  const full = times(5, (second) => windowAt(second, 1));
  expect(verdictSentence(summaryOf([header(), ...full, finding(200)]))).toMatch(
    /^1 stall .* overloaded for 4\.8 s of 5\.0 s/,
  );
  expect(summaryOf([header(), ...full, finding(4000, at(0.5))])).toMatchObject({ verdict: 'blocked', load: 'busy' });
});

test('busy time with no line has a row', () => {
  const summary = summaryOf([header(), windowAt(0, 1, { busiest: [{ ...place(3), ms: 300 }] })]);
  expect(unlistedRows(summary)).toEqual([{ ms: 700, name: expect.stringContaining('no line') }]);
});

test('a long idle spell does not add up to busy time with no line', () => {
  const idle = times(100, (second) => windowAt(second + 1, 0.03));
  const summary = summaryOf([header(), windowAt(0, 0.5, { busiest: [{ ...place(3), ms: 500 }] }), ...idle]);
  expect(unlistedRows(summary)).toEqual([]);
});

test('a hang that ends with its process counts as busy time, although no window covers it', () => {
  const summary = summaryOf([header(), finding(12_000, { ongoing: true })]);
  expect(summary).toMatchObject({ causes: [{ totalMs: 12_000 }], utilization: 1, delay: { maxMs: 12_000 } });
  expect(summary.delay.meanMs).toBeCloseTo(6000, -2);
});

test('start-up lasts until the first listen of each process', () => {
  const listening = (second) => ({ type: 'listening', ...at(second) });
  const records = [
    header(),
    finding(300),
    finding(100, { ...at(5), culprit: place(20) }),
    windowAt(1, 1),
    windowAt(5, 0.1),
  ];
  const neighbour = finding(70, { ...at(1, { pid: 8 }), culprit: place(30) });
  expect(summaryOf([...records, neighbour, listening(3)])).toMatchObject({
    startUp: [{ totalMs: 300 }],
    causes: [{ totalMs: 100 }, { totalMs: 70 }],
    utilization: 0.1,
  });
  expect(summaryOf([...records, listening(600)]).startUp).toEqual([]);
});

test('a late beat counts as the beats that it displaced', () => {
  const property = fc.property(fc.integer({ min: 0, max: 20_000 }), fc.integer({ min: 1, max: 50 }), (late, beatMs) => {
    const [weighted, oneByOne] = [new DelayTally(), new DelayTally()];
    weighted.recordGap(late + 0.5, beatMs);
    for (let ms = late + 0.5; ms >= 0; ms -= beatMs) oneByOne.record(ms);
    const { stddevMs, ...expected } = oneByOne.read();
    expect(weighted.read()).toEqual({ ...expected, stddevMs: expect.closeTo(stddevMs, 1) });
  });
  fc.assert(property, { seed: 1 });
});

test('long times read as hours', () => {
  expect([86_418_000, 600_000].map(formatMs)).toEqual(['24.0 h', '10.0 min']);
});

test('a long delay with no finding is lost evidence', () => {
  const late = windowAt(1, 1, { delay: { ...windowAt(1, 1).delay, maxMs: 900 } });
  expect(verdictSentence(summaryOf([header(), late]))).toBe('No stall is on record, but the record is not whole.');
  expect(summaryOf([header(), late, finding(900)]).lost).toEqual([]);
});

test('percentiles of merged windows are at most a third above the true ones', () => {
  const delays = fc.array(fc.double({ min: 0.1, max: 1e6, noNaN: true }), { minLength: 1 });
  const property = fc.property(fc.array(delays, { minLength: 1 }), (windows) => {
    const merged = new DelayTally();
    for (const window of windows) {
      const tally = new DelayTally();
      for (const ms of window) tally.record(ms);
      merged.merge(tally.read());
    }
    const sorted = windows.flat().sort((a, b) => a - b);
    const truth = sorted[Math.ceil(sorted.length * 0.9) - 1];
    expect(merged.read().p90Ms).toBeGreaterThanOrEqual(truth - 0.01);
    expect(merged.read().p90Ms).toBeLessThanOrEqual((truth * 4) / 3 + 0.01);
  });
  fc.assert(property, { seed: 1 });
});
