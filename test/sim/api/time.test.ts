import { stat } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { node } from '../../support.ts';
import { explore, failureOf, simulate, sleep } from './support.ts';

const HOUR_MS = 3_600_000;

async function firingOrders(delays, options) {
  const orders = new Set();
  const result = await explore(async () => {
    const fired = [];
    await Promise.all(delays.map((ms) => sleep(ms).then(() => fired.push(ms))));
    orders.add(fired.join());
  }, options);
  return { ...result, orders: [...orders].sort() };
}

test('Intl and Temporal tell the virtual date', async () => {
  const year = new Intl.DateTimeFormat('en', { year: 'numeric' });
  const read = () => [year.format(), year.formatToParts()[0].value, year.format(Date.UTC(2001, 5))];
  const now = Date.UTC(2090, 5);
  expect(await simulate(read, { now })).toEqual(['2090', '2090', '2001']);
  expect(year.format()).toBe(String(new Date().getFullYear()));
  const { Now } = globalThis.Temporal ?? {};
  if (!Now) return;
  const readTemporal = () => [Now.instant().epochMilliseconds, Now.plainDateISO().year, Now.plainTimeISO('UTC').hour];
  expect(await simulate(readTemporal, { now })).toEqual([now, 2090, 0]);
});

test('an event has the virtual time, and keeps it', async () => {
  const earlier = new Event('earlier');
  const earlierMs = earlier.timeStamp;
  const times = await simulate(async () => {
    const from = performance.now();
    const abort = await new Promise((resolve) => AbortSignal.timeout(60_000).addEventListener('abort', resolve));
    await sleep(60_000);
    const made = new Event('made');
    const madeMs = made.timeStamp;
    await sleep(60_000);
    const seconds = [abort.timeStamp, madeMs, made.timeStamp].map((ms) => Math.round((ms - from) / 1000));
    return [...seconds, earlier.timeStamp];
  });
  expect(times).toEqual([60, 120, 120, earlierMs]);
});

describe('stalls', () => {
  test('time may pass between two calls of setTimeout, up to maxStallMs', async () => {
    expect(await firingOrders([2, 1])).toMatchObject({ orders: ['1,2', '2,1'], complete: true });
    expect(await firingOrders([20, 10])).toMatchObject({ orders: ['10,20'], complete: true });
    expect((await firingOrders([20, 10], { maxStallMs: 10 })).orders).toEqual(['10,20', '20,10']);
    expect((await firingOrders([2, 1], { maxStallMs: 0 })).orders).toEqual(['1,2']);
  });

  test('shrinking gives the least stall that breaks a test, and the replay repeats it', async () => {
    const body = async () => {
      let isDone = false;
      void sleep(10)
        .then(() => sleep(10))
        .then(() => (isDone = true));
      await sleep(40);
      expect(isDone).toBe(true);
    };
    const { message, replay } = await failureOf(explore(body, { maxStallMs: 100 }));
    expect(message).toContain('That takes the process to be held up for 20 ms.');
    expect((await failureOf(simulate(body, { replay }))).code).toBe('LOOPSCOPE_RACE');
    expect(await explore(body, { maxStallMs: 19 })).toMatchObject({ complete: true });
  });

  test('a body that measures time sees the stall', async () => {
    const body = async () => {
      const began = Date.now();
      await sleep(10);
      expect(Date.now() - began).toBeLessThan(35);
    };
    await explore(body);
    expect((await failureOf(explore(body, { maxStallMs: 100 }))).message).toMatch(/fired 25 ms late\n.* for 25 ms\./);
  });

  test('stalls are still tried among more timers than the clock tracks, but the search is not complete', async () => {
    const delays = Array.from({ length: 100 }, (_, index) => 1000 + index * 100);
    const { orders, complete, incompleteBecause } = await firingOrders([...delays, 2, 1], { runs: 20 });
    expect(new Set(orders.map((order) => order.slice(0, 3)))).toEqual(new Set(['1,2', '2,1']));
    expect(complete).toBe(false);
    expect(incompleteBecause).toContain('more than 64 timers');
  });

  test('late I/O does not add up over a long job', async () => {
    const job = async () => {
      for (let step = 0; step < 100; step++) await stat('.');
      return 'done';
    };
    await explore(async () => expect(await Promise.race([job(), sleep(200)])).toBe('done'), { runs: 40 });
  });
});

describe('complete', () => {
  test('comes with the bounds that were assumed', async () => {
    expect(await explore(() => stat('.'), { maxLatencyMs: { fs: 7 }, maxStallMs: 9 })).toMatchObject({
      complete: true,
      assumed: { maxLatencyMs: { fs: 7, net: 50 }, maxStallMs: 9 },
    });
  });

  test('is false if the body leaves I/O whose order is not varied', async () => {
    const { incompleteBecause } = await explore(() => void Promise.all([stat('.'), stat('..')]), { runs: 2 });
    expect(incompleteBecause).toContain('ended with I/O under way');
  });

  test.each([
    ['Math.random()', () => Math.random()],
    ["crypto's random bytes", () => crypto.randomUUID()],
    ["OpenSSL's own", () => process.getBuiltinModule('node:crypto').generateKeySync('hmac', { length: 64 })],
  ])('is false after a draw from %s', async (source, body) => {
    const { complete, incompleteBecause } = await explore(body, { runs: 3 });
    expect({ complete, incompleteBecause }).toEqual({
      complete: false,
      incompleteBecause: expect.stringContaining(source),
    });
  });
});

test('a run can begin at a given date', async () => {
  const tomorrow = () => sleep(24 * HOUR_MS).then(() => new Date().toISOString());
  expect(await simulate(tomorrow, { now: new Date('2031-02-28T12:00Z') })).toBe('2031-03-01T12:00:00.000Z');
  const starts = new Set();
  await explore(() => starts.add(Date.now()) && Math.random(), { now: 0, runs: 3 });
  expect([...starts]).toEqual([0]);
  for (const now of [new Date('never'), '2031-02-28', Infinity])
    expect((await failureOf(simulate(() => {}, { now }))).code).toBe('LOOPSCOPE_BAD_OPTION');
});

describe('a promise from before the run', () => {
  test.each([30, 400])('that takes %i ms is not outrun by a long timeout', async (ms) => {
    const connected = sleep(ms).then(() => 'connected');
    const waiter = async () => await connected;
    expect(await simulate(() => Promise.race([waiter(), sleep(HOUR_MS)]))).toBe('connected');
  });

  test('that the run itself settles, or that never settles, does not keep time from jumping', async () => {
    let resolve;
    const ready = new Promise((settle) => (resolve = settle));
    expect(await simulate(() => (setTimeout(() => resolve('ready'), HOUR_MS), ready.then((value) => value)))).toBe(
      'ready',
    );
    const never = new Promise(() => {});
    await simulate(() => new Promise((done) => process.getBuiltinModule('node:fs').stat('.', done)));
    expect(await explore(() => Promise.race([never, sleep(HOUR_MS)]))).toMatchObject({ complete: true });
  });

  test('for a job of the pool is not outrun either, with no test runner', async () => {
    const script = `
      const { simulate } = require('loopscope/sim');
      const sleep = require('node:timers/promises').setTimeout;
      const key = require('node:util').promisify(require('node:crypto').pbkdf2)('secret', 'salt', 20_000, 8, 'sha1');
      simulate(() => Promise.race([key.then(() => 'key'), sleep(1e9)])).then(console.log);`;
    expect((await node(['-e', script])).stdout).toBe('key\n');
  });

  test('that takes too long fails the run', async () => {
    const script = `
      const sleep = require('node:timers/promises').setTimeout;
      const slow = sleep(600_000);
      require('loopscope/sim').simulate(() => Promise.race([slow, sleep(1e9)]))
        .catch(({ code }) => (console.log(code), process.exit()));`;
    expect((await node(['-e', script])).stdout).toBe('LOOPSCOPE_OUTSIDE_PROMISE\n');
  });
});

describe('a timer from an earlier run', () => {
  test('fires in the run that refreshes it', async () => {
    let onFire;
    const timer = await simulate(() => setTimeout(() => onFire(), HOUR_MS));
    const waited = await simulate(async () => {
      const began = Date.now();
      await new Promise((resolve) => ((onFire = resolve), timer.refresh()));
      return Date.now() - began;
    });
    expect(waited).toBe(HOUR_MS);
  });

  test('is named by the deadlock that it causes', async () => {
    let flush;
    await simulate(() => void setInterval(() => flush?.(), 123));
    const { message } = await failureOf(simulate(() => new Promise((resolve) => (flush = resolve))));
    expect(message).toMatch(/Earlier simulations ended with these timers set.*\n.*setInterval 123 ms at \S*time\.test/);
  });
});

test('a stuck body runs once, and names a late await if it is asked to take stacks', async () => {
  let runs = 0;
  const body = async () => {
    runs++;
    for (let step = 0; step < 2000; step++) await Promise.resolve();
    await new Promise(() => {});
  };
  expect((await failureOf(simulate(body))).message).toContain('pass { stacks: true }');
  expect(runs).toBe(1);
  expect((await failureOf(simulate(body, { stacks: true }))).message).toMatch(/the await at \S*time\.test\.ts:\d+/);
});
