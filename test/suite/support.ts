import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loopscope, root, scratchDir } from '../support.ts';

export const fixtures = join(import.meta.dirname, 'fixtures');

/** The checkout itself may be in a temporary folder. */
const NOT_TEMPORARY = tmpdir().startsWith('/var/tmp') ? fixtures : '/var/tmp';

export const RUNNERS = {
  node: ['--test'],
  mocha: ['node_modules/mocha/bin/mocha.js'],
  jest: ['node_modules/jest/bin/jest.js'],
  vitest: ['node_modules/vitest/vitest.mjs', 'run'],
};

/** The variables by which the runner of these tests would make the one under test think that it is a worker. */
const notInherited = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^(VITEST|CI$)/.test(name))
    .map((name) => [name, undefined]),
);

/** A copy of a fixture, in a path with a space, and a folder that is neither the project's nor a temporary one. */
export function project(name = 'project') {
  const cwd = join(scratchDir(), 'my 프로젝트');
  const outside = mkdtempSync(join(NOT_TEMPORARY, 'loopscope-outside-'));
  onTestFinished(() => rmSync(outside, { recursive: true }));
  cpSync(join(fixtures, name), cwd, { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
  const read = (file) => readFileSync(join(cwd, file), 'utf8');

  async function run(flags, command, env = {}) {
    const report = join(cwd, 'report.json');
    rmSync(report, { force: true });
    const args = ['test', '--json', report, ...flags, '--', ...command];
    const result = await loopscope(args, { cwd, env: { ...notInherited, OUTSIDE: outside, ...env } });
    return { ...result, tests: existsSync(report) ? JSON.parse(read('report.json')).tests : [] };
  }
  return { cwd, outside, read, run };
}

export const commandOf = (runner, ...args) => [process.execPath, ...RUNNERS[runner], ...args];

/** The tests whose outcome is not the one that their name begins with. */
export const misjudged = (tests) =>
  tests
    .filter(({ name, outcome }) => !name.split(' > ').at(-1).startsWith(`${outcome}:`))
    .map(({ name, outcome, reason }) => `${name} is ${outcome}: ${reason}`);
