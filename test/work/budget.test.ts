import { AsyncLocalStorage } from 'node:async_hooks';
import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { isYieldDue, parseJson, stringifyJson, yieldIfDue } from '../../src/entries/work.ts';
import { countTurns, spin } from './turns.ts';

test('a timer that is due runs before a job over budget goes on, whichever phase the job started in', async () => {
  for (const start of [() => sleep(1), () => stat('.'), () => new Promise(setImmediate), yieldIfDue]) {
    await start();
    isYieldDue();
    let fired = false;
    setTimeout(() => (fired = true), 1);
    spin(6);
    expect(isYieldDue()).toBe(true);
    await yieldIfDue();
    expect(fired).toBe(true);
    spin(3);
  }
});

test('within the budget it does not wait for the loop', async () => {
  const turns = countTurns();
  for (let step = 0; step < 10_000; step++) await yieldIfDue();
  expect(turns.count).toBeLessThan(1000);
});

test.for([parseJson, stringifyJson])('a long row of small calls of %o lets the loop turn', async (call) => {
  const turns = countTurns();
  for (let step = 0; step < 1000; step++) {
    await call('1');
    spin(0.02);
  }
  expect(turns.count).toBeGreaterThan(0);
});

test('time spent idle is not charged', async () => {
  await yieldIfDue();
  await sleep(10);
  await new Promise(setImmediate);
  expect(isYieldDue()).toBe(false);
});

test('ten jobs share one budget, and take turns', async () => {
  const turns = countTurns();
  const steps = [];
  async function job(name) {
    for (let step = 0; step < 6; step++) {
      await yieldIfDue();
      spin(3);
      steps.push({ name, turn: turns.count });
    }
  }
  isYieldDue();
  spin(6);
  await Promise.all(Array.from({ length: 10 }, (_, name) => job(name)));
  // One step spends the budget.
  for (const { turn } of steps) expect(steps.filter((step) => step.turn === turn).length).toBe(1);
  expect(new Set(steps.slice(0, 20).map(({ name }) => name)).size).toBe(10);
});

test('many waiting jobs with little to do resume in the same turn', async () => {
  const turns = countTurns();
  isYieldDue();
  spin(6);
  await Promise.all(Array.from({ length: 5000 }, () => yieldIfDue()));
  expect(turns.count).toBeLessThan(1000);
});

test("it rejects with the signal's reason, before or after a wait", async () => {
  await expect(yieldIfDue({ signal: AbortSignal.abort('before') })).rejects.toBe('before');
  const controller = new AbortController();
  isYieldDue();
  spin(6);
  const waiting = yieldIfDue({ signal: controller.signal });
  controller.abort('during');
  await expect(waiting).rejects.toBe('during');
});

test('each job keeps its async context', async () => {
  const storage = new AsyncLocalStorage();
  isYieldDue();
  spin(6);
  const job = (name) => storage.run(name, () => yieldIfDue().then(() => storage.getStore()));
  expect(await Promise.all(['a', 'b'].map(job))).toEqual(['a', 'b']);
});

test('fake timers do not leave a job waiting', async ({ onTestFinished }) => {
  isYieldDue();
  spin(6);
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  await expect(yieldIfDue()).resolves.toBeUndefined();
});
