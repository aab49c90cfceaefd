// explore() on real races in published packages, against reruns with random real delays.
// It installs the packages into a temporary folder. Usage: node bench/explore.bench.mjs [--seeds N] [part of a name]
import { execFileSync, execSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { median, printTable } from './support.mjs';

const RACES = join(import.meta.dirname, 'races');
const require = createRequire(import.meta.url);
const { values, positionals } = parseArgs({
  options: { seeds: { type: 'string', default: '21' }, installed: { type: 'string' }, job: { type: 'string' } },
  allowPositionals: true,
});

const JOBS = {
  async find(body) {
    const { explore } = require('loopscope/sim');
    const found = [];
    for (let seed = 1; seed <= Number(values.seeds); seed++) {
      const started = performance.now();
      const error = await explore(body, { runs: 1000, seed }).catch((failure) => failure);
      if (error.code !== 'LOOPSCOPE_RACE') throw new Error(`Seed ${seed} found no race`, { cause: error });
      found.push({
        runs: error.runs,
        ms: performance.now() - started,
        deviations: error.message.match(/^ {2}- (?!when it )/gm).length,
      });
    }
    return found;
  },
  async explore(body) {
    const { explore } = require('loopscope/sim');
    const started = performance.now();
    const { runs } = await explore(body, { runs: 300 });
    return (runs * 1000) / (performance.now() - started);
  },
  async delays(body) {
    const started = performance.now();
    for (let run = 0; run < 10; run++) await body();
    return 10_000 / (performance.now() - started);
  },
};

/** Each job has a new process, so its figure includes warming up. */
async function work(folder, [file, alias]) {
  require(values.job === 'delays' ? './races/random-delays.cjs' : 'loopscope/sim');
  const installed = createRequire(join(folder, 'package.json'));
  const [library, { scenario }] = [installed(alias), installed(`./${file}`)];
  const runs = mkdtempSync(join(folder, 'runs-'));
  console.log(JSON.stringify(await JOBS[values.job](() => scenario(library, mkdtempSync(join(runs, 'run-'))))));
  rmSync(runs, { recursive: true });
  process.exit();
}

function measure(folder, { file, buggy, fixed }) {
  const job = (name, alias) => {
    const args = [
      '--no-deprecation',
      import.meta.filename,
      '--job',
      name,
      '--seeds',
      values.seeds,
      '--installed',
      folder,
    ];
    return JSON.parse(execFileSync(process.execPath, [...args, file, alias]));
  };
  const [found, ours, theirs] = [job('find', buggy), job('explore', fixed), job('delays', fixed)];
  return {
    race: file.replace('.cjs', ''),
    'runs to find, median': median(found.map(({ runs }) => runs)),
    worst: Math.max(...found.map(({ runs }) => runs)),
    'ms to find and shrink': median(found.map(({ ms }) => ms)),
    'deviations, worst': Math.max(...found.map(({ deviations }) => deviations)),
    'runs a second': ours,
    'with random delays': theirs,
    ratio: ours / theirs,
  };
}

if (values.job) await work(values.installed, positionals);

const folder = values.installed ?? mkdtempSync(join(tmpdir(), 'loopscope-races-'));
try {
  if (!existsSync(join(folder, 'node_modules'))) {
    cpSync(RACES, folder, { recursive: true });
    execSync('npm install --ignore-scripts --no-audit --no-fund --loglevel=error', { cwd: folder, stdio: 'ignore' });
  }
  const cases = require('./races/cases.json').filter(({ file }) => file.includes(positionals[0] ?? ''));
  printTable(
    `explore() on published races, ${values.seeds} seeds`,
    cases.map((each) => measure(folder, each)),
  );
} finally {
  if (!values.installed) rmSync(folder, { recursive: true });
}
