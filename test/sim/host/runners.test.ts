import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, root, scratchDir } from '../../support.ts';

const bin = (path) => join(root, 'node_modules', path);
const jsonIn = (text) => JSON.parse(text.slice(text.indexOf('{')));
const jestResults = (stdout) =>
  jsonIn(stdout).testResults[0].assertionResults.map(({ title, failureMessages }) => [title, failureMessages[0]]);
const updates = process.allowedNodeEnvironmentFlags.has('--experimental-strip-types')
  ? ['--test-update-snapshots']
  : [];

/** How to start each runner, how to read each test's name and error from its output, and how many tests there are. */
const RUNNERS = {
  Vitest: [[bin('vitest/vitest.mjs'), 'run', '--update', '--reporter=json', '--testTimeout=100000'], jestResults, 9],
  Jest: [
    [
      bin('jest/bin/jest.js'),
      '-i',
      '-u',
      '--json',
      '--testTimeout=100000',
      '--config={"testMatch":["**/with-jest.cjs"],"transform":{},"prettierPath":null}',
    ],
    jestResults,
    7,
  ],
  'node:test': [
    ['--test', ...updates, '--test-reporter=tap', 'with-node-test.cjs'],
    (stdout) =>
      stdout
        .split('# Subtest: ')
        .slice(1)
        .map((text) => [text.split('\n')[0], text.includes('not ok') ? text : undefined]),
    updates.length > 0 ? 5 : 3,
  ],
  Mocha: [
    [bin('mocha/bin/mocha.js'), '--reporter=json', '--timeout=100000', 'with-mocha.cjs'],
    (stdout) => jsonIn(stdout).tests.map(({ title, err }) => [title, err.message]),
    4,
  ],
};

test.for(Object.entries(RUNNERS))("%s's own state is right in every run", async ([, [args, resultsOf, count]]) => {
  // Runners write snapshots beside the tests, and into them.
  const cwd = scratchDir();
  cpSync(join(import.meta.dirname, 'fixtures'), cwd, { recursive: true });
  cpSync(join(cwd, 'with-vitest.mjs'), join(cwd, 'state.test.mjs'));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/loopscope'));
  symlinkSync(bin('vitest'), join(cwd, 'node_modules/vitest'));
  const { stdout, stderr, status } = await node(args, { cwd });
  const results = resultsOf(stdout);
  expect(results, stdout + stderr).toHaveLength(count);
  expect(results).toEqual(
    results.map(([name]) => [name, name.startsWith('passes') ? undefined : expect.stringContaining('Found a race')]),
  );
  expect(status).not.toBe(0);
});
