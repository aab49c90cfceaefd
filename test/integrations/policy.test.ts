import { describe, expect, test } from 'vitest';
import { Backlog, MAX_ROUTES } from '../../src/integrations/shedding/backlog.ts';
import { Gate, MAX_WAITING } from '../../src/integrations/shedding/gate.ts';
import { realLoop } from '../../src/integrations/shedding/loop.ts';
import { arrivals, seededRandom, serve } from './modelled-server.ts';

const seeds = [1, 2, 3];
const rejected = (requests) => requests.filter(({ status }) => status === 503);
const served = (requests) => requests.filter(({ status }) => status === 200);
const after = (ms, requests) => requests.filter(({ dueMs }) => dueMs >= ms);
const workMs = (requests) => requests.reduce((sum, { costMs }) => sum + costMs, 0);
const longest = (requests) => requests.reduce((most, { ms }) => Math.max(most, ms), 0);
const mixOf = (...costs) => costs.map((costMs) => ({ costMs }));
const run = (stages, setup = {}, seed = 1) => serve(arrivals(stages, seed), setup);

function p99(requests) {
  const times = served(requests).map(({ ms }) => ms);
  return times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)];
}

/** Clients that each wait for an answer, and ask again after a pause. */
function closedClients(count, kind, pauseMs, endMs) {
  const first = Array.from({ length: count }, (_, index) => ({ ...kind, dueMs: index / 10 }));
  return serve(first, { followUp: (_, now) => now < endMs && { ...kind, dueMs: now + pauseMs } });
}

describe.each([
  ['work in the handler', {}, {}, 0.9, 30],
  ['a connection for each request', {}, { keepAlive: false }, 0.9, 30],
  ['work after a 10 ms query', { waitMs: 10 }, {}, 0.9, 100],
  ['work after a 100 ms query', { waitMs: 100 }, {}, 0.85, 250],
  ['work between two queries', { waitMs: 10, lastWaitMs: 10 }, {}, 0.8, 250],
])('with %s', (_, kind, setup, leastShare, p99LimitMs) => {
  const mix = [{ costMs: 5, ...kind }];

  test('twice capacity keeps the server working and its answers quick', () => {
    const requests = after(2000, run([[12, 2, mix]], setup));
    expect(workMs(served(requests)) / 10_000).toBeGreaterThan(leastShare);
    expect(p99(requests)).toBeLessThan(p99LimitMs);
  });

  test.each([1.5, 4])('the share rejected follows a load of %s', (load) => {
    const requests = after(3000, run([[10, load, mix]], setup));
    expect(Math.abs(rejected(requests).length / requests.length - (1 - 1 / load))).toBeLessThan(0.12);
  });

  test.each([0, 150, 1000, 5000])('nothing is shed at 70% load, with a stall of %s ms', (ms) => {
    for (const seed of seeds) {
      const requests = run([[15, 0.7, mix]], { ...setup, stall: { atMs: 2000, ms } }, seed);
      expect(longest(requests)).toBeGreaterThan(ms * 0.6);
      expect(rejected(requests)).toEqual([]);
    }
  });

  test('shedding ends within a second of the overload', () => {
    for (const seed of seeds) {
      const stages = [2, 0.6].map((load) => [4, load, mix]);
      const requests = run(stages, setup, seed);
      expect(rejected(requests).length).toBeGreaterThan(300);
      expect(rejected(after(5000, requests))).toEqual([]);
    }
  });
});

test.each([0.2, 5, 60, 1000])(
  'at 70% load, requests of %s ms are all served, about as soon as by a bare server',
  (ms) => {
    const stages = [[Math.max(2, ms), 0.7, mixOf(ms)]];
    const requests = run(stages);
    expect(rejected(requests)).toEqual([]);
    expect(p99(requests)).toBeLessThan(1.2 * p99(run(stages, { bare: true })));
  },
);

test('nothing is shed at 60% load when one random mix follows another', () => {
  for (let seed = 1; seed <= 30; seed++) {
    const random = seededRandom(seed);
    const draw = () => mixOf(...Array.from({ length: 3 }, () => 0.5 * 1000 ** random()));
    const stages = [draw(), draw()].map((mix) => [4, 0.6, mix]);
    expect(rejected(run(stages, {}, seed))).toEqual([]);
  }
});

test('a route that was overloaded and has become cheap is not shed', () => {
  const stages = [
    [4, 2, [{ costMs: 30, route: '/' }]],
    [2, 0.1, [{ costMs: 0.3, route: '/' }]],
  ];
  const requests = run(stages);
  expect(rejected(requests).length).toBeGreaterThan(30);
  expect(rejected(after(4100, requests))).toEqual([]);
});

test.each([
  ['in the handler', {}],
  ['after a query', { waitMs: 10 }],
  ['between a query and compression', { waitMs: 10, lastWaitMs: 1, isCompressed: true }],
])('costly routes are rejected before cheap ones, with work %s', (_, kind) => {
  const mix = [
    { costMs: 1, share: 0.2, ...kind },
    { costMs: 50, share: 0.8, ...kind },
  ];
  const requests = after(2000, run([[10, 2, mix]]));
  expect(new Set(rejected(requests).map(({ costMs }) => costMs))).toEqual(new Set([50]));
  expect(workMs(served(requests)) / 8000).toBeGreaterThan(0.85);
});

test('priority comes before cost', () => {
  const mix = [
    { costMs: 1, share: 0.85 },
    { costMs: 20, share: 0.15, priority: 1 },
  ];
  expect(new Set(rejected(run([[10, 2, mix]])).map(({ costMs }) => costMs))).toEqual(new Set([1]));
});

test('a route that was costly gets another try while cheaper ones fill the server', () => {
  const others = { costMs: 2, share: 0.8 };
  const stages = [
    [3, 3, [others, { costMs: 40, share: 0.2, route: '/changing' }]],
    [30, 3, [others, { costMs: 0.2, share: 0.002, route: '/changing' }]],
  ];
  const changing = run(stages).filter(({ route }) => route);
  expect(rejected(changing).length).toBeGreaterThan(10);
  expect(rejected(after(28_000, changing))).toEqual([]);
});

test('paths that never repeat are shed like one route', () => {
  const plan = arrivals([[8, 2, [{ costMs: 5, waitMs: 10 }]]], 1).map((each, id) => ({ ...each, route: `/${id}` }));
  const requests = after(2000, serve(plan));
  expect(workMs(served(requests)) / 6000).toBeGreaterThan(0.85);
  expect(p99(requests)).toBeLessThan(150);
});

test('accepted requests are quick even while overload sets in', () => {
  for (const seed of seeds) expect(p99(run([[6, 2, mixOf(5)]], {}, seed))).toBeLessThan(30);
});

test.each([5, 50, 200])('none of 50 clients waits 3 s for a handler of %s ms', (costMs) => {
  const requests = closedClients(50, { costMs }, 50, 8000);
  expect(longest(requests)).toBeLessThan(3000);
  expect(p99(after(4000, requests))).toBeLessThan(3 * costMs + 15);
  expect(workMs(served(requests)) / 8000).toBeGreaterThan(0.9);
});

test('a few clients of a slow handler are never overload', () => {
  expect(rejected(closedClients(3, { costMs: 200 }, 0, 120_000))).toEqual([]);
});

describe('a burst', () => {
  const burst = (count) => Array.from({ length: count }, (_, index) => ({ costMs: 5, dueMs: index / 1000 }));

  test('is served whole, and but for a few in the order it came', () => {
    const requests = serve(burst(350));
    expect(rejected(requests)).toEqual([]);
    expect(requests.filter(({ ms }, index) => ms < requests[index - 1]?.ms).length).toBeLessThan(50);
  });

  test.each([1000, 2000])('is cut off at a maxWaitMs of %s', (maxWaitMs) => {
    const requests = serve(burst(1000), { limits: { maxWaitMs } });
    expect(workMs(served(requests))).toBeGreaterThan(0.9 * maxWaitMs);
    expect(longest(requests)).toBeLessThan(maxWaitMs + 300);
  });
});

test.each(seeds)('between bursts at full load, the loop stays in use and answers in time (seed %s)', (seed) => {
  const mix = mixOf(4, 16);
  const cycle = [
    [1.6, 1, mix],
    [0.4, 6, mix],
  ];
  const requests = after(4000, run(Array.from({ length: 7 }, () => cycle).flat(), {}, seed));
  expect(workMs(served(requests).filter(({ ms }) => ms < 200)) / 10_000).toBeGreaterThan(0.86);
});

test('background work that never lets the loop rest is not overload', () => {
  for (const seed of seeds) expect(rejected(run([[10, 0.4, mixOf(5)]], { backgroundMs: 10 }, seed))).toEqual([]);
});

test('a request past the limit of the queue is rejected at once', () => {
  const gate = new Gate(
    { maxDelayMs: 50, maxWaitMs: 2000 },
    { ...realLoop(), setImmediate: () => setImmediate(() => {}) },
  );
  const rejections = [];
  for (let id = 0; id <= MAX_WAITING; id++) gate.wait({ route: '/', priority: 0, reject: () => rejections.push(id) });
  expect(rejections).toEqual([MAX_WAITING]);
});

test('routes past the limit share one queue', () => {
  const backlog = new Backlog();
  for (let id = 0; id < 10 * MAX_ROUTES; id++) backlog.add(id, `/${id}`, 0, 0);
  expect(backlog.activeRoutes(0)).toHaveLength(MAX_ROUTES + 1);
  expect(backlog.size).toBe(10 * MAX_ROUTES);
});
