import { execSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '../support.mjs';

export const folder = import.meta.dirname;
export const cli = join(root, 'dist/cli.cjs');
export const scratch = mkdtempSync(join(tmpdir(), 'loopscope-verdict-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** Installs the packages, and says whether there is a database to use. */
export function prepare() {
  if (!process.env.DATABASE_URL) {
    console.log('Skipped: set DATABASE_URL to an empty PostgreSQL database.');
    return false;
  }
  if (!existsSync(join(folder, 'node_modules')))
    execSync('npm install --ignore-scripts --no-package-lock --no-audit --no-fund', { cwd: folder, stdio: 'inherit' });
  return true;
}

export const reportOn = (...args) =>
  JSON.parse(spawnSync(process.execPath, [cli, 'report', '--json', ...args], { encoding: 'utf8' }).stdout);

export const linesMarked = (file, marker) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .flatMap((text, index) => (text.includes(`// ${marker}`) ? index + 1 : []));
