import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DelayTally } from '../../src/model/delay.ts';
import { replacementLine } from '../../src/model/describe.ts';
import { diagnoseStall } from '../../src/monitor/diagnose/stall.ts';
import { RepeatCap } from '../../src/monitor/output/repeat-cap.ts';
import { outlineOf } from '../../src/source/outline.ts';
import { Scripts } from '../../src/source/scripts.ts';
import { SourceText } from '../../src/source/text.ts';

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

test("an outline holds a TypeScript function's own calls, and not those of the functions inside it", () => {
  const text = new SourceText(`class Store {
    async load<T>(id: string, { fresh = now() } = {}): Promise<{ rows: T[] }> {
      const raw = await this.db?.query<Row[]>(\`select \${quote(id)} }\`); // not(this)
      for (const row of raw) {
        rows.map((row) => hidden(row), { method() { hidden(); } });
      }
      return /[}(]/.test(id) ? JSON.parse(raw) : null;
    }
    other() { hidden(); }
  }`);
  const outline = outlineOf(text, text.text.indexOf('load'));
  expect(outline.calls.map(({ line, path }) => `${line} ${path.join('.')}`)).toEqual([
    '3 this.db.query',
    '3 quote',
    '5 rows.map',
    '7 .test',
    '7 JSON.parse',
  ]);
  expect(outline).toMatchObject({ firstLine: 2, lastLine: 8, loops: [{ line: 4, endLine: 6 }], awaitLines: [3] });
});

test.for([
  ['  const rows = JSON.parse(String(body), revive);', 'const rows = await parseJson(String(body), revive);'],
  ['const { length } = JSON.parse(body).rows;', null],
  ['lines.map((line) => JSON.parse(line));', null],
])('the replacement for %j is %j', ([line, replacement]) => {
  const finding = {
    native: 'JSON.parse',
    culprit: { file: '/app.js', line: 1 },
    caller: null,
    excerpts: [{ firstLine: 1, lines: [line] }],
  };
  expect(replacementLine(finding)).toBe(replacement);
});

test.for([
  [
    'heavy work keeps its culprit',
    'code',
    { kind: 'block', culprit: { function: 'crunch' }, durationMs: 400, throttledMs: 280 },
  ],
  ['an idle loop blames no code', null, { kind: 'paused', culprit: null, throttledMs: 280 }],
])('under a CPU limit, %s', ([, state, expected]) => {
  const periods = [0, 100, 200, 300];
  const path = {
    frames: [{ url: '/app.js', name: 'crunch', line: 1, column: 9 }],
    hits: 12,
    lineTicks: [{ line: 2, ticks: 12 }],
  };
  const samples = state
    ? periods.flatMap((start) => [5, 15, 25].map((ms) => ({ at: start + ms, state, path, forced: false })))
    : [];
  const freezes = periods.map((start) => ({ from: start + 30, to: start + 100, cause: 'throttled' }));
  const stall = { from: 0, to: 400, ms: 400, followed: null, inFlight: [], expected: [] };
  const evidence = { samples, freezes, samplingMs: 10, thresholdMs: 50, cpuMsIn: () => 120, scripts: new Scripts() };
  expect(diagnoseStall(stall, evidence)).toMatchObject([expected]);
});
