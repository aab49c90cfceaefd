// simulate(), with escape detection on, against runAllAsync of @sinonjs/fake-timers. Each sample is a new process.
// Usage: node bench/simulate.bench.mjs [--samples N] [part of a case's name]
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { median, printTable } from './support.mjs';

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function chain(length, first = 0, wait = sleep) {
  let done = 0;
  for (; done < length; done++) await wait(1 + ((first + done * 37) % 500));
  return done;
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const together = async (count, task) => sum(await Promise.all(Array.from({ length: count }, (_, id) => task(id))));
const timersPromises = process.getBuiltinModule('node:timers/promises');

function pending(count) {
  let fired = 0;
  for (let id = 0; id < count; id++) setTimeout(() => fired++, 1 + ((id * 7919) % 86_400_000));
  return sleep(86_400_001).then(() => fired);
}

/** Each body returns how many of its timers fired. */
const CASES = {
  'one chain of 200,000 timers': { tests: 1, timers: 200_000, body: () => chain(200_000) },
  'one chain of 20,000 timers': { tests: 1, timers: 20_000, body: () => chain(20_000) },
  '600 tasks of 300 timers': { tests: 1, timers: 180_000, body: () => together(600, (id) => chain(300, id)) },
  '1,000 tests of 10 timers': { tests: 1000, timers: 10, body: () => chain(10) },
  'one chain through timers/promises': {
    tests: 1,
    timers: 100_000,
    body: () => chain(100_000, 0, (ms) => timersPromises.setTimeout(ms)),
  },
  'a million pending timers': { tests: 1, timers: 1_000_000, body: () => pending(1_000_000), samples: 1 },
};

const TOOLS = {
  loopscope: async () => (await import('loopscope/sim')).simulate,
  async 'fake-timers'() {
    const { default: fakeTimers } = await import('@sinonjs/fake-timers');
    const toFake = Object.keys(fakeTimers.timers).filter((name) => !['nextTick', 'queueMicrotask'].includes(name));
    return async (body) => {
      const clock = fakeTimers.install({ loopLimit: 1e9, toFake });
      try {
        const result = body();
        await clock.runAllAsync();
        return await result;
      } finally {
        clock.uninstall();
      }
    };
  },
};

async function sample(tool, name) {
  const run = await TOOLS[tool]();
  const { tests, timers, body } = CASES[name];
  const started = performance.now();
  for (let test = 0; test < tests; test++) if ((await run(body)) !== timers) throw new Error(`${tool} lost a timer`);
  console.log(JSON.stringify({ ms: performance.now() - started, mb: process.resourceUsage().maxRSS / 1024 }));
}

function compare(name, samples) {
  const measure = (tool) => JSON.parse(execFileSync(process.execPath, [import.meta.filename, '--tool', tool, name]));
  const pairs = Array.from({ length: CASES[name].samples ?? samples }, () => Object.keys(TOOLS).map(measure));
  const ratios = pairs.map(([ours, theirs]) => theirs.ms / ours.ms);
  return {
    case: name,
    'simulate, ms': median(pairs.map(([ours]) => ours.ms)),
    'fake-timers, ms': median(pairs.map(([, theirs]) => theirs.ms)),
    'times as fast': median(ratios),
    range: `${Math.min(...ratios).toFixed(1)} to ${Math.max(...ratios).toFixed(1)}`,
    'simulate, peak MB': median(pairs.map(([ours]) => ours.mb)),
  };
}

const { values, positionals } = parseArgs({
  options: { tool: { type: 'string' }, samples: { type: 'string', default: '5' } },
  allowPositionals: true,
});
const names = Object.keys(CASES).filter((name) => name.includes(positionals[0] ?? ''));
if (values.tool) await sample(values.tool, names[0]);
else
  printTable(
    'simulate() against fake-timers',
    names.map((name) => compare(name, Number(values.samples))),
  );
