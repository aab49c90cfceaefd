import { expect, test } from 'vitest';
import { CauseHistory } from '../../../src/monitor/diagnose/history.ts';
import { diagnoseStall } from '../../../src/monitor/diagnose/stall.ts';
import { Scripts } from '../../../src/source/scripts.ts';

const APP = `const orm = require('orm');
async function list() {
  return orm.Order.findAll();
}
function crunch(rows) {
  for (const row of rows) {
    total += row;
  }
  for (const row of rows) check(row);
}
function save(response) {
  insert.run(1);
  response.sendStatus(204);
}
function audit(request, response, next) {
  next();
}`;
const own = (name, line) => ({ url: '/app.js', name, line, column: APP.split('\n')[line - 1].indexOf('(') });
const inPackage = (name, method = 'work') => ({
  url: `/node_modules/${name}/index.js`,
  name: method,
  line: 1,
  column: 9,
});
const [list, crunch, save, audit] = [own('list', 2), own('crunch', 5), own('save', 11), own('audit', 15)];
const askedAt = [
  { frame: inPackage('orm', 'findAll'), line: 1, column: 9 },
  { frame: list, line: 3, column: 19 },
];

/** A sample every `stepMs` in a stretch of time. Timed ones fall on `line`. */
function sampled(frames, from, to, { stepMs = 10, line = 0, forced = false, state = 'code' } = {}) {
  const path = { frames, hits: 1, lineTicks: line ? [{ line, ticks: 1 }] : [] };
  return Array.from({ length: (to - from) / stepMs }, (_, index) => ({
    at: from + (index + 0.5) * stepMs,
    state,
    path,
    forced,
  }));
}

function diagnose(ms, samples, stall = {}, evidence = {}) {
  const scripts = new Scripts({ pid: 1, procRoot: '/proc', readFile: (path) => (path === '/app.js' ? APP : null) });
  return diagnoseStall(
    { from: 0, to: ms, ms, followed: null, inFlight: [], expected: [], ...stall },
    { samples, freezes: [], samplingMs: 10, thresholdMs: 50, cpuMsIn: () => ms, scripts, ...evidence },
  );
}

const request = { route: 'GET /export' };
const span = (from, to, more = {}) => ({
  shape: 'callback',
  from,
  to,
  ms: to - from,
  phase: 'poll',
  queue: null,
  request,
  askedAt,
  ...more,
});
const followed = (...spans) => ({
  followed: { spans, shortCallbacks: { count: 0, ms: 0, phase: null, request: null } },
});

test("a driver's callback and an ORM's are one finding, on the line that asked for both", () => {
  const samples = [
    ...sampled([inPackage('pg-protocol'), inPackage('pg')], 0, 100),
    ...sampled([inPackage('orm')], 100, 400),
  ];
  expect(diagnose(400, samples, followed(span(0, 100), span(100, 400)))).toMatchObject([
    {
      durationMs: 400,
      caller: { file: '/app.js', line: 3 },
      call: 'orm.Order.findAll',
      package: 'orm',
      parts: [
        { name: 'orm', ms: 300 },
        { name: 'pg', ms: 100 },
      ],
    },
  ]);
});

test('the same callback for two requests is two findings', () => {
  expect(diagnose(200, sampled([inPackage('orm')], 0, 200), followed(span(0, 100), span(100, 200)))).toHaveLength(2);
});

test('a line on the stack comes before the line that started the work, unless it only hands over', () => {
  expect(diagnose(100, sampled([crunch], 0, 100, { line: 7 }), followed(span(0, 100)))).toMatchObject([
    { caller: null, culprit: { line: 7 }, lines: [6, 8] },
  ]);
  expect(diagnose(100, sampled([audit, inPackage('router', 'next'), inPackage('parser')], 0, 100))).toMatchObject([
    { caller: null, package: 'parser' },
  ]);
});

test('a route remembers the line that asked, for a stall that was not followed', () => {
  const history = new CauseHistory();
  const inOrm = sampled([inPackage('orm')], 0, 100);
  diagnose(100, inOrm, followed(span(0, 100)), { history });
  const callerOn = (route) =>
    diagnose(100, inOrm, { requests: [{ from: 0, to: 100, request: { route } }] }, { history })[0].caller;
  expect([callerOn('GET /export'), callerOn('GET /other')]).toMatchObject([{ line: 3 }, null]);
});

test('forced samples name the function, and take the line from its earlier stalls', () => {
  const evidence = { history: new CauseHistory(), samplingMs: 100 };
  const forced = sampled([crunch], 0, 80, { stepMs: 20, forced: true });
  expect(diagnose(80, forced, {}, evidence)).toMatchObject([
    { culprit: { line: 5 }, lines: [5, 10], note: expect.stringContaining('one of lines 6, 9') },
  ]);
  diagnose(300, sampled([crunch], 0, 300, { stepMs: 100, line: 9 }), {}, evidence);
  expect(diagnose(80, forced, {}, evidence)).toMatchObject([{ culprit: { line: 9 } }]);
});

test('a sample that a native call held back is not charged to the line after it', () => {
  const late = [{ ...sampled([save, inPackage('express', 'sendStatus')], 690, 700)[0], forced: true }];
  const asleep = { threadTime: { cpuMs: 3, runQueueMs: 0 } };
  expect(diagnose(700, late, asleep, { samplingMs: 990 })).toMatchObject([
    { culprit: { line: 12 }, rule: 'database-lock' },
  ]);
  expect(diagnose(700, late, asleep, { samplingMs: 100 })).toMatchObject([{ culprit: null, caller: null }]);
});

test("time spent waiting for a core is not the code's", () => {
  const beside = (ms, cpuMs) =>
    diagnose(ms, sampled([crunch], 0, ms, { line: 7 }), { threadTime: { cpuMs, runQueueMs: ms - cpuMs } });
  expect(beside(70, 15)).toMatchObject([
    { kind: 'paused', culprit: null, advice: expect.stringMatching(/^15 ms of it was work/) },
  ]);
  expect(beside(400, 100)).toMatchObject([{ kind: 'block', culprit: { line: 7 }, cpuMs: 100, runQueueMs: 300 }]);
});

test('a full heap names the line that ran between the collections', () => {
  const collecting = (from, to) =>
    sampled([{ url: '', name: '(garbage collector)', line: 0, column: 0 }], from, to, { state: 'gc' });
  const heap = { usedBytes: 120e6, limitBytes: 128e6, growthBytesPerMin: 5e6 };
  const nearby = [...sampled([crunch], -100, -80, { line: 7 }), ...collecting(0, 200)];
  expect(diagnose(200, collecting(0, 200), { heap }, { nearby })).toMatchObject([
    { kind: 'gc', rule: 'heap-limit', heap, culprit: { line: 7 } },
  ]);
  expect(diagnose(200, collecting(0, 200), {}, { nearby })).toMatchObject([{ kind: 'gc', culprit: null }]);
});

test.for([
  [
    'heavy work keeps its culprit',
    true,
    { kind: 'block', culprit: { function: 'crunch' }, durationMs: 400, throttledMs: 280 },
  ],
  ['an idle loop blames no code', false, { kind: 'paused', culprit: null, throttledMs: 280 }],
])('under a CPU limit, %s', ([, works, expected]) => {
  const periods = [0, 100, 200, 300];
  const samples = works ? periods.flatMap((start) => sampled([crunch], start, start + 30, { line: 7 })) : [];
  const freezes = periods.map((start) => ({ from: start + 30, to: start + 100, cause: 'throttled' }));
  expect(diagnose(400, samples, {}, { freezes, cpuMsIn: () => 120 })).toMatchObject([expected]);
});
