import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RecordScanner } from '../../src/model/record-scanner.ts';
import { asRecord } from '../../src/model/recording-schema.ts';
import { summarize } from '../../src/model/summary.ts';
import { asLines, at, finding, header, place, recordingOf, summaryOf, times, windowAt } from './support.ts';

const awkward = { stack: [place(1, 'a"{\\'), place(2, '}한글')], note: '{"type":"window"' };
const RECORDS = [header(), finding(100, awkward), windowAt(0, 0.5), finding(200)];
const sorted = (record) => Object.fromEntries(Object.entries(record).sort(([a], [b]) => a.localeCompare(b)));
const texts = RECORDS.map((record) => JSON.stringify(record));

const EXPORTS = {
  lines: asLines(RECORDS),
  'indented, with sorted keys and CRLF': RECORDS.map((record) => JSON.stringify(sorted(record), null, '\t'))
    .join('\n')
    .replaceAll('\n', '\r\n'),
  'a message first': asLines(RECORDS.map((record) => ({ level: 'warn', message: 'GET /{id blocked', ...record }))),
  'Google Cloud, which moves the time': JSON.stringify(
    RECORDS.map(({ time, ...rest }) => ({ jsonPayload: sorted(rest), timestamp: time })),
    null,
    2,
  ),
  'CloudWatch, on one line': JSON.stringify({ events: texts.map((message) => ({ timestamp: 1, message })) }),
  "Docker's lines inside Loki's": JSON.stringify({
    values: texts.map((log) => ['1', JSON.stringify({ log: `${log}\n` })]),
  }),
  logfmt: texts.map((text) => `level=warn msg=${JSON.stringify(text)}\n`).join(''),
  CSV: `time,message\n${texts.map((text) => `1,"${text.replaceAll('"', '""')}"`).join('\n')}`,
};

test.for(Object.entries(EXPORTS))('records are found in %s, however the text is cut up', ([, text]) => {
  const property = fc.property(fc.array(fc.nat(text.length), { maxLength: 40 }), (cuts) => {
    const scanner = new RecordScanner();
    const ends = [...cuts.sort((a, b) => a - b), text.length];
    const records = ends.flatMap((end, index) => scanner.write(text.slice(ends[index - 1] ?? 0, end)));
    expect([...records, ...scanner.write('', true)]).toEqual(RECORDS.map(asRecord));
    expect(scanner.damaged).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a record that is cut off anywhere after its id counts as damaged, and hides no other', () => {
  for (let length = 24; length < texts[1].length; length++) {
    for (const between of ['\n', '']) {
      const scanner = new RecordScanner();
      expect(scanner.write(`${texts[1].slice(0, length)}${between}${texts[3]}\n`, true)).toHaveLength(1);
      expect(scanner.damaged).toBeGreaterThan(0);
    }
  }
});

const SMALL = { findingBytes: 100_000, windows: 50 };

test('past its budget a reader keeps less detail, and the same totals', () => {
  const findings = times(3000, (index) =>
    finding(60 + (index % 97), {
      ...at(index / 3),
      culprit: place(1 + (index % 7)),
      route: `GET /${index % 3}`,
      runQueueMs: 2,
    }),
  );
  const repeats = (of, second) => ({ type: 'repeats', ...at(second), of: of.id, count: 5, totalMs: 400, maxMs: 99 });
  const windows = times(1000, (second) => windowAt(second, second % 2, second === 3 ? { poolWaitMs: 70 } : {}));
  const records = [header(), findings[5], repeats(findings[5], 2), ...findings, repeats(findings[9], 999), ...windows];
  const figures = ({ causes, delay, poolWaitMs, watchedMs }) => ({
    causes: causes.map(({ key, count, totalMs, ownMs, maxMs, routes }) => ({
      key,
      count,
      totalMs,
      ownMs,
      maxMs,
      routes,
    })),
    delay,
    poolWaitMs,
    watchedMs,
  });
  const bounded = recordingOf([...records, ...records], SMALL);
  expect(bounded.findings.length).toBeLessThan(100);
  expect(bounded.windows.length).toBeLessThanOrEqual(50);
  expect(figures(summarize(bounded))).toEqual(figures(summaryOf(records)));
  expect(summarize(bounded).utilization).toBeCloseTo(0.5);
});

test('past the limit on causes, the rest are counted as "other"', () => {
  const { causes } = summaryOf(
    times(5000, (index) => finding(60, { culprit: place(index + 1) })),
    SMALL,
  );
  expect(causes.filter(({ count }) => count > 1)).toMatchObject([{ key: 'other' }]);
  expect(causes.reduce((total, { count }) => total + count, 0)).toBe(5000);
});
