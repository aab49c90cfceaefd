// Explores ordinary tests of popular packages, which it installs into a temporary folder.
// Usage: node bench/packages.bench.mjs [PACKAGE...]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { printTable } from './support.mjs';

const RUNS = 1000;
const PACKAGES = {
  axios: ['axios@1.23.0'],
  cacache: ['cacache@20.0.4'],
  glob: ['glob@15.0.20'],
  got: ['got@14.6.6'],
  'proper-lockfile': ['proper-lockfile@4.1.2'],
  'socket.io': ['socket.io@4.8.4', 'socket.io-client@4.8.4'],
  undici: ['undici@6.29.2'],
  tar: ['tar@7.5.24'],
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PACKAGES);
const folder = mkdtempSync(join(tmpdir(), 'loopscope-packages-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const quietly = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
execFileSync('npm', ['install', '--prefix', folder, ...quietly, ...names.flatMap((name) => PACKAGES[name])]);

function run(script, ...args) {
  const file = join(import.meta.dirname, 'packages', script);
  return JSON.parse(execFileSync(process.execPath, ['--expose-gc', file, folder, ...args], { encoding: 'utf8' }));
}

const rows = names.map((name) => ({ package: PACKAGES[name][0], ...run('explore-one.cjs', name, String(RUNS)) }));
printTable(`explore() with ${RUNS} runs`, rows);
if (names.includes('tar')) printTable('tar on real Node', run('tar-on-real-node.cjs'));
