import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { safePeriodFor } from '../../src/monitor/host/native-code.ts';
import { findProgram, node, scratchDir } from '../support.ts';
import { bareAndWatched } from './differential.ts';
import { marked, project, readRecording, spin } from './support.ts';

const require = createRequire(import.meta.url);
const compiler = process.platform === 'linux' && findProgram('cc');
const hasSqlite = process.getBuiltinModule('node:sqlite') !== undefined;

function buildSleeper() {
  const addOn = join(scratchDir(), 'gpio.node');
  execFileSync(compiler, ['-shared', '-fPIC', '-o', addOn, join(import.meta.dirname, 'fixtures/sleeper.c')]);
  return addOn;
}

const DRIVERS = {
  libsql: `require(${JSON.stringify(require.resolve('libsql'))})`,
  ...(hasSqlite && { 'node:sqlite': `require('node:sqlite').DatabaseSync` }),
};

test.for(Object.entries(DRIVERS))('%s waits out its busy timeout, from the moment it is loaded', async ([, driver]) => {
  const { bare, watched } = await bareAndWatched([
    '-e',
    `const Database = ${driver};
    const [holder, writer] = [new Database('seats.db'), new Database('seats.db')];
    holder.exec('create table seats(id); begin immediate');
    writer.exec('pragma busy_timeout = 2000');
    const startedAt = Date.now();
    // Each of two or three signals can cost one sleep of 100 ms. Close sampling leaves less than half.
    try { writer.exec('insert into seats values (1)'); } catch ({ message }) { console.log(message, Date.now() - startedAt > 1650); }`,
  ]);
  expect(bare.stdout).toBe('database is locked true\n');
  expect(watched).toEqual([bare, bare]);
});

test.runIf(compiler)('no wait of a small add-on is interrupted, on the main thread or in a worker', async () => {
  const wait = `console.log(require(${JSON.stringify(buildSleeper())}).countInterrupted())`;
  const { bare, watched } = await bareAndWatched([
    '-e',
    `setTimeout(() => { ${spin(100)} ${wait}; new worker_threads.Worker(${JSON.stringify(wait)}, { eval: true }); }, 100)`,
  ]);
  expect(bare.stdout).toBe('0\n0\n');
  expect(watched).toEqual([bare, bare]);
});

test.runIf(compiler)('LOOPSCOPE_SAMPLING=fast keeps sampling beside such an add-on', async () => {
  const code = `require(${JSON.stringify(buildSleeper())}).countInterrupted()`;
  const { stdout } = await node(['-r', 'loopscope/register', '-p', code], { env: { LOOPSCOPE_SAMPLING: 'fast' } });
  expect(Number(stdout)).toBeGreaterThan(0);
});

async function stallBeside(load) {
  const cwd = project({
    'app.cjs': `${load};
      setTimeout(function planted() {
        const unrelated = 1;
        ${spin(400)} // CULPRIT
      }, 200);`,
  });
  await node(['-r', 'loopscope/register', 'app.cjs'], { cwd, env: { LOOPSCOPE_JSON: 'r.ndjson' } });
  const { findings } = readRecording(join(cwd, 'r.ndjson'));
  return { finding: findings.findLast(({ durationMs }) => durationMs > 350), planted: marked(join(cwd, 'app.cjs')) };
}

test('beside SQLite, a stall between two timed samples is still named', async () => {
  const { finding, planted } = await stallBeside(DRIVERS.libsql);
  expect(finding.culprit).toMatchObject(planted);
});

test.runIf(compiler)('beside an add-on that sleeps, a stall is timed, and says how to get its line', async () => {
  const { finding } = await stallBeside(`require(${JSON.stringify(buildSleeper())})`);
  expect(finding).toMatchObject({ kind: 'block', culprit: null, note: expect.stringContaining('LOOPSCOPE_SAMPLING') });
});

test.runIf(process.platform === 'linux')(
  'large add-ons that only wait on threads of their own are sampled closely',
  () => {
    require('lightningcss');
    const addOn = Object.keys(require.cache).find((file) => /lightningcss.*\.node$/.test(file));
    expect(safePeriodFor(addOn)).toBe(0);
  },
);
