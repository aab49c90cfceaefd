// Runs the model's tests on the newest release of other lines of Node, whose internals change within a line.
// Usage, after a build: node scripts/test-newest-nodes.mjs [MAJOR…]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';

const root = resolve(import.meta.dirname, '..');
const majors = process.argv.length > 2 ? process.argv.slice(2) : ['24', '26'];
/** Those that depend on Node's internals. The rest of the suite runs on the default Node alone. */
const TESTS = ['test/sim', 'test/explain/corpus', 'test/explain/model', 'test/explain/claims'];
const name = `node-${process.platform}-${process.arch}`;

for (const major of majors) {
  const folder = mkdtempSync(join(tmpdir(), 'loopscope-node-'));
  try {
    const quiet = ['--no-save', '--no-audit', '--no-fund', '--ignore-scripts', '--loglevel=error'];
    execFileSync('npm', ['install', '--prefix', folder, ...quiet, `${name}@${major}`], { stdio: 'inherit' });
    const bin = join(folder, 'node_modules', name, 'bin');
    const options = { cwd: root, stdio: 'inherit', env: { ...process.env, PATH: bin + delimiter + process.env.PATH } };
    execFileSync(join(bin, 'node'), ['--version'], options);
    execFileSync(join(bin, 'node'), ['node_modules/vitest/vitest.mjs', 'run', ...TESTS], options);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
