import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commandOf, misjudged, project } from './support.ts';

const FILES = { node: 'node.cjs', mocha: 'mocha.cjs', jest: 'jest.cjs', vitest: 'vitest.mjs' };

test.for(Object.keys(FILES))('%s: each test gets its outcome, and what is outside is touched once', async (runner) => {
  const { run, outside, cwd } = project();
  const command = commandOf(runner, `common.${FILES[runner]}`);
  const { status, tests, stderr } = await run(['--runs', '40', '--html', 'pages'], command);
  expect(misjudged(tests)).toEqual([]);
  expect([status, tests.length]).toEqual([1, 8]);
  expect(readFileSync(join(outside, 'log'), 'utf8')).toBe('child\ntest\nhook\n');
  expect(tests.filter(({ allow }) => allow).map(({ allow }) => allow)).toEqual([
    ['--allow-child-processes'],
    [`--allow-writes-in=${outside}`],
    [`--allow-writes-in=${outside}`],
  ]);

  const [likeliest, other] = tests;
  const totalMs = ({ trigger }) => trigger.match(/\d+(?= ms)/g).reduce((sum, ms) => sum + Number(ms), 0);
  expect([totalMs(likeliest), totalMs(other)]).toEqual([10, 30]);
  expect(other.story).toMatch(/store\.cjs:5 \(call 1.* landed after .*store\.cjs:[45] \(call 2/);
  expect(stderr).toContain(`Replay: ${other.command}`);
  expect(readdirSync(join(cwd, 'pages'))).toHaveLength(2);
  expect(readFileSync(other.page, 'utf8')).toContain(other.replay);

  const again = await run(['--replay', other.replay], command);
  expect(again.tests).toMatchObject([{ name: other.name, outcome: 'race', reason: other.reason }]);
  expect(again.stdout + again.stderr).toContain('Replayed a race');
});

test.for([
  ['jest', 'own.jest.cjs', 9, '--ci=false', '--coverage', '--json', '--outputFile=results.json'],
  ['vitest', 'own.vitest.ts', 11, '--reporter=json', '--outputFile', 'results.json'],
])(
  "%s: the runner's own features work in every run, and its files are kept",
  async ([runner, file, count, ...flags]) => {
    const { run, read } = project();
    const kept = () => [file, `__snapshots__/${file}.snap`].map(read);
    const before = kept();
    const { tests } = await run(['--runs', '20'], commandOf(runner, file, ...flags));
    expect(misjudged(tests)).toEqual([]);
    expect(tests).toHaveLength(count);
    expect(kept()).toEqual(before);
    expect(JSON.parse(read('results.json'))).toMatchObject({ numTotalTests: count, numPendingTests: 0 });
  },
);

test.for([
  ['node', 'own.node.cjs', 9],
  ['mocha', 'own.mocha.cjs', 5],
])("%s: the runner's own features work in every run", async ([runner, file, count]) => {
  const { tests } = await project().run(['--runs', '20'], commandOf(runner, file));
  expect(misjudged(tests)).toEqual([]);
  expect(tests).toHaveLength(count);
});

/** Runs a module that adds its tests to whichever runner it is given. */
async function runAdded(runner, module, flags) {
  const { run, cwd, read } = project();
  const file = `added.${FILES[runner]}`;
  const source = {
    node: `require('./${module}')(require('node:test'));`,
    vitest: `import * as runner from 'vitest'; import add from './${module}'; add(runner);`,
  };
  writeFileSync(join(cwd, file), source[runner] ?? `require('./${module}')(globalThis);`);
  return { ...(await run(flags, commandOf(runner, file))), read };
}

test.for(Object.keys(FILES))('%s: one run is on virtual time, and no test fails for it', async (runner) => {
  const { status, tests } = await runAdded(runner, 'sleepy.cjs', ['--runs', '1']);
  expect(misjudged(tests)).toEqual([]);
  expect([status, tests.length]).toEqual([0, 3]);
});

test.for(Object.keys(FILES))('%s: hooks and tests are called as the runner calls them', async (runner) => {
  const { status, tests } = await runAdded(runner, 'calling.cjs', ['--runs', '5']);
  expect(misjudged(tests)).toEqual([]);
  expect([status, tests.length]).toEqual([0, 6]);
});

test.for(Object.keys(FILES))('%s: adds the same operations to every run', async (runner) => {
  const { tests, read } = await runAdded(runner, 'numbering.cjs', ['--runs', '30']);
  const numbers = read('numbers').trim().split('\n');
  expect(misjudged(tests)).toEqual([]);
  expect(numbers.length).toBeGreaterThan(5);
  expect([...new Set(numbers)]).toHaveLength(1);
});
