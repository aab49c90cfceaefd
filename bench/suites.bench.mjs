// `loopscope test` on published suites, beside rerunning each suite and beside random delays, for equal time.
// Usage: SUITES=FOLDER node bench/suites.bench.mjs [NAME…]
// FOLDER has an installed checkout of each repository in suites/suites.json, under its own name, and `races`: an
// installed copy of bench/races.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { printTable, root } from './support.mjs';

const { SUITES: folder, RUNS = '20', CLI = join(root, 'dist/cli.cjs') } = process.env;
const DELAYS = `--require ${JSON.stringify(join(root, 'bench/races/random-delays.cjs'))}`;
const STALLS = `--require ${JSON.stringify(join(root, 'bench/suites/random-stalls.cjs'))}`;
const PROOFS_PER_SUITE = Number(process.env.PROOFS ?? 3);
const TRIES_PER_PROOF = 12;
const HANG_MS = 900_000;
const suites = [
  ...JSON.parse(readFileSync(join(import.meta.dirname, 'suites/suites.json'), 'utf8')),
  { repository: 'races', runner: 'node:test', command: 'node --test --test-force-exit as-suite.cjs' },
];
const PASSED = /(\d+) passing|^(?:#|ℹ) pass (\d+)|^ *Tests:? .*?(\d+) passed/m;
/** A line on which one of the four runners names a failed test. */
const FAILURE = /^\s*(?:not ok \d+ -|✖|●|FAIL|×|\d+\)) (.*)$/gm;

async function shell(cwd, command, env = {}, timeoutMs = HANG_MS) {
  const startedAt = performance.now();
  const PATH = join(cwd, 'node_modules/.bin') + delimiter + process.env.PATH;
  const options = {
    cwd,
    detached: true,
    env: { ...process.env, NO_COLOR: '1', PATH, ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  };
  const child = spawn('sh', ['-c', `{ ${command}; } 2>&1`], options);
  const timer = setTimeout(() => process.kill(-child.pid, 'SIGKILL'), timeoutMs);
  child.on('exit', () => clearTimeout(timer));
  const [output] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  const failures = Array.from(output.matchAll(FAILURE), ([, title]) => title.trim());
  return { failures, passed: Number(PASSED.exec(output)?.findLast(Boolean)), ms: performance.now() - startedAt };
}

const failsIn = (failures, { name }) => failures.some((line) => line.endsWith(name.split(' > ').at(-1)));

/** The tests that fail at least once while the suite is run again and again. Its last run is let finish. */
async function failingWithin(budgetMs, cwd, command, env, tests) {
  const failures = [];
  let runs = 0;
  for (let spentMs = 0; spentMs < budgetMs; runs++) {
    const result = await shell(cwd, command, env, budgetMs * 2);
    failures.push(...result.failures);
    spentMs += result.ms;
  }
  return { runs, found: tests.filter((test) => failsIn(failures, test)) };
}

/** Whether real Node fails this test alone, with delays a little longer than its trigger names, and passes it without. */
async function isProven(cwd, oneTest, test) {
  const name = test.name
    .split(' > ')
    .at(-1)
    .replaceAll(/[^\w ]/g, '.');
  const command = oneTest.replace('FILE', test.file).replace('NAME', () => `'${name}$'`);
  const ms = String(Math.ceil(Number(/(\d+) ms/.exec(test.trigger)?.[1] ?? 40) * 1.5) + 5);
  const delay = /stall|timers/.test(test.trigger)
    ? { NODE_OPTIONS: STALLS, STALL_MS: ms }
    : { NODE_OPTIONS: DELAYS, DELAY_MAX: ms };
  const fails = async (env) => failsIn((await shell(cwd, command, env)).failures, test);
  for (let left = TRIES_PER_PROOF; left > 0; left--)
    if (await fails(delay)) return !(await fails({})) || !(await fails({}));
  return false;
}

async function measure({ repository, runner, command, oneTest }) {
  const cwd = join(folder, basename(repository));
  const scratch = mkdtempSync(join(tmpdir(), 'suites-'));
  const report = join(scratch, 'report.json');
  const bare = await shell(cwd, command);
  const ours = await shell(cwd, `node "${CLI}" test --runs ${RUNS} --json "${report}" -- ${command}`);
  const { tests } = JSON.parse(readFileSync(report, 'utf8'));
  rmSync(scratch, { recursive: true });
  const of = (...outcomes) => tests.filter(({ outcome }) => outcomes.includes(outcome));
  const races = of('race');
  for (const { name, outcome, trigger, reason } of of('race', 'failed', 'unexplored'))
    console.log(`${repository}: ${outcome}: ${name}: ${trigger ?? ''} ${reason.split('\n')[0]}`);
  const row = {
    suite: repository,
    runner,
    'pass bare': String(bare.passed),
    'of those, failed here': of('failed').filter((test) => !failsIn(bare.failures, test)).length,
    explored: String(of('passed', 'race').length),
    runs: String(tests.reduce((sum, { runs }) => sum + runs, 0)),
    'bare s': bare.ms / 1000,
    'here s': ours.ms / 1000,
    races: races.length,
  };
  const others = { rerunning: {}, 'random delays': { NODE_OPTIONS: DELAYS } };
  for (const [name, env] of Object.entries(others)) {
    const { runs, found } = races.length > 0 ? await failingWithin(ours.ms, cwd, command, env, races) : {};
    row[name] = found ? `${found.length} in ${runs} runs` : '';
    if (found?.length) console.log(`${repository}: ${name} found: ${found.map((test) => test.name).join('; ')}`);
  }
  const step = Math.ceil(races.length / PROOFS_PER_SUITE);
  const sample = oneTest && PROOFS_PER_SUITE > 0 ? races.filter((_, index) => index % step === 0) : [];
  let proven = 0;
  for (const test of sample) {
    if (await isProven(cwd, oneTest, test)) proven++;
    else console.log(`${repository}: not proven: ${test.name}`);
  }
  return { ...row, proven: sample.length > 0 ? `${proven} of ${sample.length}` : '' };
}

const wanted = process.argv.slice(2);
const chosen = suites.filter(({ repository }) => wanted.length === 0 || wanted.includes(basename(repository)));
if (!folder || !existsSync(folder)) console.log('Skipped: set SUITES to a folder with the published suites.');
else {
  const rows = [];
  for (const suite of chosen) rows.push(await measure(suite));
  printTable(`loopscope test --runs ${RUNS}`, rows);
}
