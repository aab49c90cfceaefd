import { describe, expect, test } from 'vitest';
import { node } from '../../support.ts';

const RUNNERS = {
  'node:test': (folder, file) => ['--test', '--test-reporter=spec', `${folder}/${file}`],
  Vitest: (folder) => ['node_modules/vitest/vitest.mjs', 'run', '--root', folder, '--testTimeout=100000'],
  Jest: (folder) => [
    'node_modules/jest/bin/jest.js',
    '-i',
    '--config',
    `${folder}/jest.config.json`,
    '--testTimeout=100000',
  ],
};
const ONE_OF_TWO = /pass 1\n. fail 1|1 failed \| 1 passed|1 failed, 1 passed/;

async function run(args, env = {}) {
  const { stdout, stderr, status } = await node(args, { env });
  return { output: stdout + stderr, status };
}

describe.each(Object.entries(RUNNERS))('%s', (_, argsOf) => {
  test('keeps real time, its own errors and its timeout', async () => {
    const { output, status } = await run(argsOf('test/sim/api/fixtures/runners', 'with-node-test.cjs'));
    expect(status, output).toBe(0);
    expect(output).toContain('printed inside');
    expect(output).toContain("stopped early to fit the test's timeout");
  });

  test('the example finds its race through supertest and nock, and replays it in that test alone', async () => {
    const args = argsOf('examples/races', 'with-node-test.mjs');
    const found = await run(args);
    expect(found.output).toMatch(ONE_OF_TWO);
    expect(found.output).toMatch(/Found a race in run \d+[^]*box-office\.cjs:\d+/);
    const replayed = await run(args, { LOOPSCOPE_REPLAY: /replay: '(\S+)'/.exec(found.output)[1] });
    expect(replayed.output).toMatch(ONE_OF_TWO);
    expect(replayed.output).toContain('Replayed a race');
  });
});

test('Mocha keeps real time, its own errors and its timeout', async () => {
  const { output, status } = await run([
    'node_modules/mocha/bin/mocha.js',
    'test/sim/api/fixtures/runners/with-mocha.cjs',
  ]);
  expect(status, output).toBe(0);
  expect(output).toContain("stopped early to fit the test's timeout");
});
