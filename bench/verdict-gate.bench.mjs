// The causes and the baseline of a NestJS and TypeORM service: node bench/verdict-gate.bench.mjs [RUNS] [run|register]
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable, root } from './support.mjs';
import { cli, folder, linesMarked, prepare, reportOn, scratch } from './verdict/support.mjs';

const REGRESSIONS = ['more often', 'more rows', 'a second query', 'a new cause', 'another route'];
const ROUNDS = 2;
const runs = Number(process.argv[2] ?? 20);
const modes = process.argv[3] ? [process.argv[3]] : ['run', 'register'];
const service = join(folder, 'nest');
const planted = linesMarked(join(service, 'main.ts'), 'PLANTED');
let recordings = 0;

async function record(mode, regression = '') {
  const file = join(scratch, `${recordings++}.ndjson`);
  const watch = mode === 'run' ? [cli, 'run', '--json', file] : ['--require', join(root, 'dist/register.cjs')];
  const child = spawn(process.execPath, [...watch, 'dist/main.js'], {
    cwd: service,
    env: { ...process.env, REGRESSION: regression, ...(mode === 'register' && { LOOPSCOPE_JSON: file }) },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const url = String((await once(child.stdout, 'data'))[0]).trim();
  const customers = Array(regression === 'more often' ? 3 : 1).fill('GET customers');
  for (let round = 0; round < ROUNDS; round++) {
    for (const request of ['GET export', 'POST users', ...customers, 'GET order']) {
      const [method, path] = request.split(' ');
      await sleep(40);
      await (await fetch(`${url}/${path}`, { method })).text();
    }
  }
  child.stdin.end();
  await once(child, 'close');
  return file;
}

async function besideNeighbour(work) {
  const spinners = Array.from({ length: availableParallelism() }, () => spawn(process.execPath, ['-e', 'for (;;);']));
  try {
    return await work();
  } finally {
    for (const spinner of spinners) spinner.kill();
  }
}

function explain(title, { causes }) {
  console.error(
    title,
    causes.map(({ headline, change, reason }) => `${headline} [${change} ${reason ?? ''}]`),
  );
}

async function measure(mode) {
  const baseline = await record(mode);
  const judge = (file) => reportOn('--fail', '--baseline', baseline, file);
  const tally = { exact: 0, alone: 0, neighbour: 0, caught: 0 };
  for (let run = 0; run < runs; run++) {
    const isAlone = run % 2 === 0;
    const summary = judge(await (isAlone ? record(mode) : besideNeighbour(() => record(mode))));
    const lines = summary.causes.map(({ at }) => (at?.file === join(service, 'main.ts') ? at.line : 0));
    const isExact = String(lines.sort((a, b) => a - b)) === String(planted);
    tally.exact += Number(isExact);
    tally[isAlone ? 'alone' : 'neighbour'] += Number(!summary.failed);
    if (!isExact || summary.failed) explain(`${mode}, unchanged:`, summary);
  }
  for (const regression of REGRESSIONS) {
    const summary = judge(await record(mode, regression));
    if (summary.failed) tally.caught++;
    else explain(`${mode}, ${regression}:`, summary);
  }
  return {
    Mode: mode,
    'Exactly the three lines': `${tally.exact} of ${runs}`,
    'Unchanged passes': `${tally.alone} of ${Math.ceil(runs / 2)}`,
    'Beside a busy neighbour': `${tally.neighbour} of ${Math.floor(runs / 2)}`,
    'Regressions that fail': `${tally.caught} of ${REGRESSIONS.length}`,
  };
}

if (prepare()) {
  execFileSync(join(root, 'node_modules/.bin/tsc'), ['-p', service], { stdio: 'inherit' });
  const rows = [];
  for (const mode of modes) rows.push(await measure(mode));
  printTable('A NestJS and TypeORM service', rows);
}
