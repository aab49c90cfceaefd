import { execFile } from 'node:child_process';
import { access, readFile, stat } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { node } from '../../support.ts';
import { explore, failureOf, simulate, sleep } from './support.ts';

const FILE = import.meta.filename;
const deviationsOf = ({ message }) => message.match(/^ {2}- (?!when it ).*/gm) ?? [];

async function finishOrder(count) {
  const order = [];
  await Promise.all(Array.from({ length: count }, (_, id) => access(FILE).then(() => order.push(id))));
  return order.join('');
}

describe('search', () => {
  test('a small space is covered, with no schedule twice', async () => {
    const orders = new Set();
    const result = await explore(async () => orders.add(await finishOrder(3)), { runs: 1000 });
    expect([...orders].sort()).toEqual(['012', '021', '102', '120', '201', '210']);
    expect(result).toMatchObject({ complete: true, stoppedBy: 'complete', schedules: result.runs, bestEffort: false });
  });

  test('a large one is bounded by runs or by time', async () => {
    expect(await explore(() => finishOrder(12), { runs: 30 })).toMatchObject({
      runs: 30,
      schedules: 30,
      complete: false,
    });
    expect(await explore(() => finishOrder(12), { timeMs: 20 })).toMatchObject({ stoppedBy: 'timeMs' });
  });

  test('shards split the runs of one search with no overlap', async () => {
    const draws = async (shard) => {
      const values = [];
      await explore(() => values.push(Math.random()), { runs: 20, shard });
      return values;
    };
    const parts = [await draws('1/3'), await draws('2/3'), await draws('3/3')];
    expect(new Set(parts.flat()).size).toBe(20);
    expect(parts.flat().sort()).toEqual((await draws(undefined)).sort());
  });

  test('one operation can be late behind a long chain of others', async () => {
    const error = await failureOf(
      explore(async () => {
        let isReady = false;
        void stat(FILE).then(() => (isReady = true));
        for (let step = 0; step < 40; step++) await access(FILE);
        expect(isReady).toBe(true);
      }),
    );
    expect(deviationsOf(error)).toEqual([expect.stringMatching(/fs\.access at .* finished before the fs\.stat at /)]);
  });

  test('I/O may be as late as maxLatencyMs, and no later', async () => {
    const within = (ms) => async () => {
      const ticker = setInterval(() => {}, 2);
      const slowly = sleep(ms).then(() => 'timeout');
      expect(await Promise.race([readFile(FILE).then(() => readFile(FILE)), slowly])).not.toBe('timeout');
      clearInterval(ticker);
    };
    await explore(within(100));
    expect((await failureOf(explore(within(30)))).code).toBe('LOOPSCOPE_RACE');
    expect((await failureOf(explore(within(100), { maxLatencyMs: { fs: 200 } }))).code).toBe('LOOPSCOPE_RACE');
  });

  test('I/O takes time where the body reads the clock', async () => {
    const error = await failureOf(
      explore(async () => {
        const expiry = Date.now() + 30;
        await stat(FILE);
        expect(Date.now()).toBeLessThan(expiry);
      }),
    );
    expect(deviationsOf(error)).toEqual([expect.stringMatching(/the fs\.stat at \S+ took 30 ms/)]);
    expect(error.message).toContain('That takes I/O to be 30 ms late.');
  });
});

describe('failures', () => {
  const whenSwapped = (fail) => async () => {
    if ((await finishOrder(2)) === '10') await fail();
  };

  test.each([
    ['a throw', () => Promise.reject(new Error('boom')), 'boom'],
    ['a thrown string', () => Promise.reject('boom'), "'boom'"],
    ['an unhandled rejection', () => void Promise.reject(new Error('boom')), 'Unhandled rejection: boom'],
    ['an uncaught exception', () => void setImmediate(() => JSON.parse('')), 'Uncaught exception: Unexpected end'],
    ['a deadlock', () => new Promise(() => {}), 'Deadlock.'],
    ['an endless run', () => new Promise(() => setInterval(() => {}, 100)), 'Deadlock.'],
  ])('%s is found and replayed', async (_, fail, words) => {
    const error = await failureOf(explore(whenSwapped(fail), { maxCallbacks: 5000 }));
    expect(error).toMatchObject({ code: 'LOOPSCOPE_RACE', runs: 2, bestEffort: false });
    expect(error.message).toContain(`Found a race in run 2: ${words}`);
    expect(error.message.split('\n').at(-1)).toBe(`  { replay: '${error.replay}' }`);
    const again = await failureOf(simulate(whenSwapped(fail), { replay: error.replay }));
    expect(again.message).toContain(`Replayed a race: ${words}`);
  });

  test.each([1, 2, 3, 4, 5])('shrinking keeps only the two deviations that matter (seed %i)', async (seed) => {
    const body = async () => {
      const orders = [];
      for (let round = 0; round < 8; round++) orders.push(await finishOrder(round === 2 || round === 5 ? 2 : 3));
      if (orders[2] === '10' && orders[5] === '10') throw new Error('both swapped');
    };
    expect(deviationsOf(await failureOf(explore(body, { seed })))).toHaveLength(2);
  });

  test('a failure of the ordinary schedule alone is a race too', async () => {
    const error = await failureOf(explore(async () => expect(await finishOrder(2)).toBe('10')));
    expect(error).toMatchObject({ code: 'LOOPSCOPE_RACE', runs: 1 });
    expect(error.message).toContain('It fails in the ordinary schedule, and passes');
  });

  test('a failure that needs a value of Math.random says so, and replays', async () => {
    const body = () => expect(Math.random()).toBeGreaterThan(0.1);
    const error = await failureOf(explore(body));
    expect(error.message).toContain('for some values of Math.random()');
    expect((await failureOf(simulate(body, { replay: error.replay }))).cause.message).toBe(error.cause.message);
  });

  test('a body that fails in every order rejects with its own error', async () => {
    const own = new Error('always');
    const error = await failureOf(explore(() => finishOrder(3).then(() => Promise.reject(own))));
    expect(error).toBe(own);
    expect(error.message).toBe('always');
    expect(error.stack).toContain('Order is not the cause');
  });

  test('state that leaks between runs is not called a race, and hooks cure it', async () => {
    let rows = [];
    const body = async () => expect(rows.push(await finishOrder(2))).toBe(1);
    expect((await failureOf(explore(body))).code).toBe('LOOPSCOPE_STATE_LEAK');
    await explore(body, { beforeEach: () => void (rows = []) });
  });

  test.for([0, 1])('state that fails every other run is no race, even with something outside (%i)', async (runs) => {
    const body = async () => {
      await Promise.all([finishOrder(2), new Promise((resolve) => execFile('true', resolve))]);
      expect(runs++ % 2).toBe(0);
    };
    const error = await failureOf(explore(body, { allow: { childProcesses: true } }));
    expect(error.code).toBe('LOOPSCOPE_STATE_LEAK');
  });
});

describe('in a new process', () => {
  const run = async (env = {}, ...args) =>
    JSON.parse((await node([`${import.meta.dirname}/fixtures/overlapping-saves.cjs`, ...args], { env })).stdout);

  test('a replay repeats a later run, or says where changed code diverged', async () => {
    const found = await run();
    expect(found).toMatchObject({ code: 'LOOPSCOPE_RACE', cause: 'the older save won' });
    expect(found.message).toMatch(/the fs\.rename at \S*overlapping-saves\.cjs:10 /);
    const env = { LOOPSCOPE_REPLAY: found.replay };
    const [same, changed] = await Promise.all([run(env), run(env, 'extra')]);
    expect(same).toMatchObject({ code: 'LOOPSCOPE_RACE', cause: 'the older save won', replay: found.replay });
    expect(same.message).toMatch(/^Replayed a race/);
    expect(changed.code).toBe('LOOPSCOPE_REPLAY_DIVERGED');
    expect(changed.message).toMatch(
      /diverged at callback 2 of 3[^]*fs\.(stat|access) at \S*overlapping-saves\.cjs:1[56]/,
    );
  });

  test('a string of format 1 still replays', async () => {
    expect(await run({ LOOPSCOPE_REPLAY: 'ls1.ABQAtt7z2wEyAwQhORgYlOJRAf84' })).toMatchObject({
      code: 'LOOPSCOPE_RACE',
      cause: 'the older save won',
    });
  });
});

test('a replay never passes, even when the order is the same', async () => {
  const { replay } = await failureOf(explore(async () => expect(await finishOrder(2)).toBe('01')));
  await expect(simulate(() => finishOrder(2), { replay })).rejects.toMatchObject({ code: 'LOOPSCOPE_REPLAY_DIVERGED' });
});

test.each([
  [{ runs: 0 }, 'runs is 0'],
  [{ runs: '5' }, "runs is '5'"],
  [{ run: 5 }, 'has no option run'],
  [{ seed: 1.5 }, 'seed is 1.5'],
  [{ timeMs: Number.NaN }, 'timeMs is NaN'],
  [{ shard: '0/4' }, 'counting from 1'],
  [{ shard: '5/4' }, 'counting from 1'],
  [{ allow: { network: true } }, 'has no option allow.network'],
  [{ maxLatencyMs: { fs: -1 } }, 'maxLatencyMs.fs is -1'],
  [{ beforeEach: [1] }, 'a function or an array of functions'],
  [null, 'The options are null'],
])('the options %j are refused', async (options, words) => {
  const error = await failureOf(explore(() => {}, options));
  expect(error.code).toBe('LOOPSCOPE_BAD_OPTION');
  expect(error.message).toContain(words);
});
