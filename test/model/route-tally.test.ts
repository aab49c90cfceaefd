import { expect, test } from 'vitest';
import { RouteTally } from '../../src/model/route-tally.ts';
import { bandOf, bucketOf } from '../../src/model/routes.ts';
import { routesText } from '../../src/report/routes-text.ts';

const places = [10, 20].map((line) => ({ file: '/app/db.js', line, function: 'load', call: 'db.query' }));

/** `count` requests of `ms` each, whose parts are given as shares of that. */
function record(route, count, ms, parts) {
  const scaled = parts.map(({ share = 1, times = 1, contended, line, ...part }) => ({
    ...part,
    ms: share * ms * count,
    ...(part.kind === 'waiting' && { requests: count, times: times * count }),
    ...(contended && { contendedMs: share * ms * count }),
    ...(line && { lines: [[line[0], line[1] * ms * count]] }),
  }));
  const bands = parts.length > 0 ? [{ band: bandOf(bucketOf(ms)), count, parts: scaled }] : [];
  return { type: 'routes', sampled: false, places, routes: [{ route, latencies: [[bucketOf(ms), count]], bands }] };
}

function read(...records) {
  const tally = new RouteTally();
  for (const each of records) tally.add(each);
  return tally.read();
}

const wait = (more) => ({ kind: 'waiting', on: 'socket', at: 0, peer: '10.0.0.1:5432', ...more });

test('only the slowest tenth is explained, across records', () => {
  const [route] = read(
    record('GET /a', 90, 2, [{ kind: 'running' }]),
    record('GET /a', 5, 128, [wait()]),
    record('GET /a', 5, 512, [{ kind: 'queued', behind: 'GET /b', line: [1, 1] }]),
  );
  expect(route).toMatchObject({ count: 100, p50Ms: 2, p99Ms: 512, slowMs: 320 });
  expect(route.slow).toMatchObject([
    { kind: 'queued', ms: 256, behind: 'GET /b', at: { line: 20 } },
    { kind: 'waiting', ms: 64, at: { line: 10 }, times: 1, share: 0.5 },
  ]);
});

test('what is unknown stays unknown', () => {
  expect(read(record('GET /a', 10, 64, []))[0].slow).toEqual([]);
  expect(read(record('GET /a', 10, 64, [{ kind: 'running', line: [0, 0.05] }]))[0].slow[0].at).toBeNull();
  const untraced = (peer) => record('GET /a', 10, 64, [{ kind: 'waiting', on: 'socket', peer, untraced: true }]);
  const lineWith = (peer) => read(record('GET /a', 1, 64, [wait()]), untraced(peer))[0].slow[0].at?.line;
  expect([lineWith('10.0.0.1:5432'), lineWith('10.0.0.2:6379')]).toEqual([10, undefined]);
});

test('routes and parts without end stay within bounds, and are still counted', () => {
  const many = Array.from({ length: 5000 }, (_, index) => index);
  const routes = read(
    ...many.map((index) => record(`job ${index}`, 1, 64, [{ kind: 'queued', behind: `job ${index}` }])),
  );
  expect(routes.length).toBeLessThan(600);
  expect(routes.reduce((count, route) => count + route.count, 0)).toBe(5000);
  expect(routes.find(({ route }) => route === 'other').slow.length).toBeLessThan(100);
});

test.for([
  ['calls in a loop', [wait({ times: 150 })], /150 times.*one query or batch/],
  [
    'calls in a loop to a fast server',
    [{ kind: 'running', share: 0.7, line: [0, 0.7] }, wait({ share: 0.3, times: 150 })],
    /150 times/,
  ],
  [
    'awaits in a row',
    [wait({ share: 0.6 }), wait({ share: 0.4, at: 1 })],
    /db\.js:10 and db\.js:20.*Promise\.all.*51 ms/,
  ],
  ['a pool that is too small', [wait({ contended: true })], /pool larger/],
  ['a full thread pool', [wait({ on: 'pool', contended: true })], /UV_THREADPOOL_SIZE/],
  ['a noisy neighbour', [{ kind: 'queued', behind: 'POST /logs' }], /POST \/logs holds it/],
  ['a slow client', [wait({ on: 'client' })], /client was slow/],
  ['a long job in a free thread pool', [wait({ on: 'pool' })], /^$/],
])('the advice for %s', ([, parts, advice]) => {
  expect(read(record('GET /a', 10, 128, parts))[0].advice.join()).toMatch(advice);
});

test('the table gives each route a line, marks estimates, and keeps names as text', () => {
  const queued = { kind: 'queued', behind: 'job \u001b[2J', line: [1, 1], estimatedMs: 1280 };
  const routes = read(record('GET /feed', 10, 512, [wait({ times: 150 })]), record('GET /health', 10, 128, [queued]));
  const text = routesText(routes, '/app', (_style, plain) => plain).join('\n');
  expect(text).toMatch(
    /GET \/feed +10 +512 ms +512 ms +100% waiting at db\.js:10, db\.query, 150 times in a row, for 10\.0\.0\.1:5432/,
  );
  expect(text).toContain('100% queued behind job \\u001b[2J: db.query at db.js:20 *');
  expect(text).not.toContain('\u001b');
});

test('a long route has a line of its own, so the columns stay in place', () => {
  const long = 'PUT /-/user/:org_couchdb_user/:_rev?/:revision?';
  const routes = read(record(long, 10, 512, []), record('GET /', 10, 128, []));
  const [heading, name, ...rows] = routesText(routes, '/app', (_style, plain) => plain);
  expect(name).toBe(long);
  expect(rows.map((row) => row.indexOf('not recorded'))).toEqual([heading.indexOf('where'), heading.indexOf('where')]);
});
