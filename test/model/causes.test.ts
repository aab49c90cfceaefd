import { expect, test } from 'vitest';
import { compareRuns } from '../../src/model/baseline.ts';
import { ignoring } from '../../src/model/ignore.ts';
import { causeHeadline, partsText, replacementLine, routeSplit } from '../../src/model/describe.ts';
import { at, finding, header, inPackage, place, summaryOf, times } from './support.ts';

const counts = (records) => summaryOf(records).causes.map(({ count }) => count);
const parts = (shares) => Object.entries(shares).map(([name, ms]) => ({ name, ms }));
const orm = (more = {}) =>
  finding(300, {
    culprit: inPackage('sequelize'),
    caller: place(16, 'list', '/srv/src/orders.js'),
    route: 'GET /export',
    call: 'Order.findAll',
    package: 'sequelize',
    parts: parts({ sequelize: 186, pg: 75, 'garbage collection': 39 }),
    ...more,
  });
const beforeFollowing = (name, more = {}) => finding(90, { culprit: inPackage(name), package: name, ...more });

test("a cause reads as its route, its cost, the application's call and its parts", () => {
  const [cause] = summaryOf(times(6, (index) => orm({ culprit: inPackage('pg', index + 1) }))).causes;
  expect(causeHeadline(cause, '/srv')).toBe(
    'GET /export blocked the loop 6 times, for 1.8 s: Order.findAll at src/orders.js:16',
  );
  expect(partsText(cause.parts, 'sequelize')).toBe('sequelize 62%, pg 25%, garbage collection 13%');
  expect(partsText(parts({ 'atomic-sleep': 90 }), 'pino')).toBe('Through pino: atomic-sleep 100%');
});

test('the route that lost most leads, and the split follows', () => {
  const [cause] = summaryOf([
    finding(227, { route: 'GET /a' }),
    ...times(45, () => finding(78, { route: 'GET /b' })),
  ]).causes;
  expect(causeHeadline(cause, '/srv')).toBe('GET /b blocked the loop 45 times, for 3.5 s: handle at app.js:10');
  expect(routeSplit(cause)).toBe('GET /b 3.5 s (45×), GET /a 227 ms (1×)');
});

test('one line is one cause, of its usual kind', () => {
  const { causes } = summaryOf([...times(5, () => finding(100)), finding(120, { kind: 'gc' })]);
  expect(causes).toMatchObject([{ count: 6, maxMs: 120, worst: { kind: 'block' } }]);
});

test("a stall from before following began joins its package's only known line", () => {
  expect(counts([beforeFollowing('pg'), orm(), orm()])).toEqual([3]);
  const twoLines = [orm(), orm({ caller: place(40), route: 'GET /report' })];
  expect(counts([beforeFollowing('pg'), ...twoLines])).toEqual([1, 1, 1]);
  expect(counts([beforeFollowing('pg', { inFlight: ['GET /report'] }), ...twoLines])).toEqual([2, 1]);
  expect(counts([beforeFollowing('pg', { route: 'GET /elsewhere' }), orm()])).toEqual([1, 1]);
  expect(
    counts([beforeFollowing('postgres-date', { rule: 'too-many-rows' }), orm({ rule: 'sequelize-rows' })]),
  ).toEqual([2]);
  expect(counts([beforeFollowing('marked'), orm()])).toEqual([1, 1]);
});

test("a request's stall does not join a line that stalled outside any such request", () => {
  const inRequest = beforeFollowing('pg', { route: 'GET /report' });
  expect(counts([inRequest, orm({ route: null })])).toEqual([1, 1]);
  expect(counts([inRequest, orm({ route: null, inFlight: ['GET /report'] })])).toEqual([2]);
});

test('packages that stall together with no line are one cause', () => {
  const together = beforeFollowing('sequelize', { durationMs: 200, parts: parts({ sequelize: 120, pg: 80 }) });
  expect(counts([together, beforeFollowing('pg'), beforeFollowing('marked')])).toEqual([2, 1]);
});

test('the lines of one loop are one cause, and a function alone joins its one known line', () => {
  const inLoop = (line) => finding(100, { culprit: place(line), lines: [10, 14] });
  const vague = finding(500, { culprit: place(8), lines: [8, 30] });
  expect(summaryOf([inLoop(11), inLoop(13), vague]).causes).toMatchObject([
    { count: 3, worst: { culprit: { line: 11 } } },
  ]);
  expect(counts([inLoop(11), finding(100, { culprit: place(20) }), vague])).toEqual([1, 1, 1]);
});

test('functions on one minified line are apart', () => {
  const minified = (column) => finding(100, { culprit: { ...place(1, 't'), column } });
  expect(counts([minified(10), minified(10), minified(900)])).toEqual([2, 1]);
});

test('release folders are merged, with headers or without, and other folders are not', () => {
  const inFolder = (folder, pid) =>
    finding(100, { ...at(1, { pid }), culprit: place(10, 'handle', `${folder}/src/app.js`) });
  expect(counts([inFolder('/srv/releases/41', 1), inFolder('/srv/releases/42', 2)])).toEqual([2]);
  const colours = [inFolder('/srv/blue', 1), inFolder('/srv/green', 2)];
  expect(counts([header({ pid: 1, cwd: '/srv/blue' }), header({ pid: 2, cwd: '/srv/green' }), ...colours])).toEqual([
    2,
  ]);
  expect(counts([inFolder('/srv/users', 1), inFolder('/srv/orders', 1)])).toEqual([1, 1]);
});

test('repeats with no finding are "other", and are charged to no line', () => {
  const overflow = { type: 'repeats', ...at(5), of: '', count: 283, totalMs: 20_000, maxMs: 90 };
  const { causes } = summaryOf([finding(100), overflow]);
  expect(causes.map((cause) => causeHeadline(cause, '/srv'))).toEqual([
    'Other causes blocked the loop 283 times, for 20.0 s',
    'A callback blocked the loop for 100 ms in the poll phase: handle at app.js:10',
  ]);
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

test('lines that take turns at being the busiest of one piece of work are one cause', () => {
  const [score, rank] = [place(3, 'score'), place(9, 'rank')];
  const samples = { intervalMs: 10, ticks: [0, 1], frames: [score, rank].map((frame) => ({ ...frame, parent: -1 })) };
  const stalls = (share) => [score, rank].map((culprit) => finding(100, { culprit, share, samples }));
  expect(counts(stalls(0.55))).toEqual([2]);
  expect(counts(stalls(0.95))).toEqual([1, 1]);
  const [before, now] = stalls(0.55).map((stall) => summaryOf([stall]));
  expect(compareRuns(now, before)).toMatchObject([{ change: 'same' }]);
});

test('--ignore knows the package that was called, although another took the time', () => {
  expect(
    ['sequelize', 'pg', 'marked'].map((name) => ignoring([name])(orm({ culprit: inPackage('pg'), stack: [] }))),
  ).toEqual([true, true, false]);
});
