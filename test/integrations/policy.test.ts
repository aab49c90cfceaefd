import { describe, expect, test } from 'vitest';
import { Gate, MAX_WAITING } from '../../src/integrations/shedding/gate.ts';
import { realLoop } from '../../src/integrations/shedding/loop.ts';
import { arrivals, serve } from './modelled-server.ts';

const COST_MS = 5;
const run = (stages, setup = {}, seed = 1) => serve(arrivals(stages, COST_MS, seed), { costMs: COST_MS, ...setup });
const rejected = (requests) => requests.filter(({ status }) => status === 503);
const after = (ms, requests) => requests.filter(({ dueMs }) => dueMs >= ms);
const seeds = [1, 2, 3, 4, 5];

describe.each([
  ['work in the handler', {}, 30],
  ['a connection for each request', { keepAlive: false }, 30],
  ['work after a 10 ms query', { waitMs: 10 }, 150],
  ['work after a 100 ms query', { waitMs: 100 }, 250],
])('with %s', (_, setup, p99LimitMs) => {
  test('twice capacity keeps the server working and its answers quick', () => {
    const requests = after(
      4000,
      run(
        [
          [2, 0.4],
          [12, 2],
        ],
        setup,
      ),
    );
    const times = requests.filter(({ status }) => status === 200).map(({ ms }) => ms);
    expect((times.length * COST_MS) / 10_000).toBeGreaterThan(0.85);
    expect(times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)]).toBeLessThan(p99LimitMs);
  });

  test.each([1.5, 2, 4])('the share rejected follows a load of %s', (load) => {
    const requests = after(
      4000,
      run(
        [
          [2, 0.4],
          [10, load],
        ],
        setup,
      ),
    );
    expect(Math.abs(rejected(requests).length / requests.length - (1 - 1 / load))).toBeLessThan(0.08);
  });

  test('nothing is shed at 70% load', () => {
    for (const seed of seeds) expect(rejected(run([[20, 0.7]], setup, seed))).toEqual([]);
  });

  test.each([150, 1000, 5000])('nothing is shed after a stall of %s ms at 70% load', (ms) => {
    for (const seed of seeds) {
      const requests = run([[15, 0.7]], { ...setup, stall: { atMs: 2000, ms } }, seed);
      expect(Math.max(...requests.map((request) => request.ms))).toBeGreaterThan(ms * 0.6);
      expect(rejected(requests)).toEqual([]);
    }
  });

  test('shedding ends within a second of the overload', () => {
    for (const seed of seeds) {
      const requests = run(
        [
          [4, 2],
          [6, 0.7],
        ],
        setup,
        seed,
      );
      expect(rejected(requests).length).toBeGreaterThan(300);
      expect(rejected(after(5000, requests))).toEqual([]);
    }
  });
});

test('accepted requests are quick even while overload sets in', () => {
  for (const seed of seeds) {
    const times = run([[6, 2]], {}, seed).flatMap(({ status, ms }) => (status === 200 ? ms : []));
    expect(times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)]).toBeLessThan(30);
  }
});

test('a burst is served whole, and but for a few in the order it came', () => {
  const burst = Array.from({ length: 500 }, (_, index) => 1000 + index / 1000);
  const requests = serve([...arrivals([[1, 0.3]], COST_MS, 1), ...burst], { costMs: COST_MS });
  expect(rejected(requests)).toEqual([]);
  const times = requests.slice(-500).map(({ ms }) => ms);
  expect(times.filter((ms, index) => ms < times[index - 1]).length).toBeLessThan(20);
});

test('a request past the limit of the queue is rejected at once', () => {
  const gate = new Gate(50, { ...realLoop(), setImmediate: () => setImmediate(() => {}) });
  const decisions = [];
  for (let count = 0; count <= MAX_WAITING; count++) gate.wait((admitted) => decisions.push(admitted));
  expect(decisions).toEqual([false]);
});

test('a request is served although fake timers dropped what the gate had scheduled', async () => {
  let now = 0;
  const loop = { ...realLoop(), now: () => now, idleMs: () => 0, setImmediate: () => setImmediate(() => {}) };
  const gate = new Gate(50, loop);
  expect(gate.enter()).toBe(true);
  loop.setImmediate = setImmediate;
  now = 1000;
  expect(gate.enter()).toBe(false);
  expect(await new Promise((decide) => gate.wait(decide))).toBe(true);
});

test('background work that never lets the loop rest is not overload', () => {
  for (const seed of seeds) expect(rejected(run([[10, 0.4]], { backgroundMs: 10 }, seed))).toEqual([]);
});
