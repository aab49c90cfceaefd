import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dist, startNode } from '../support.ts';
import { commandOf, misjudged, project } from './support.ts';

const PRELUDE = `const assert = require('node:assert/strict');
  const { test, before } = require('node:test');
  const { winner } = require('./order.cjs');`;

/** A project with these files for node:test. */
function projectWith(files) {
  const made = project();
  for (const [name, code] of Object.entries(files)) writeFileSync(join(made.cwd, name), PRELUDE + code);
  return { ...made, command: commandOf('node', ...Object.keys(files)) };
}

const race = (name) => `test('race: ${name}', async () => assert.equal(await winner(), 'stat'));`;

test('with a baseline, only a new race fails', async () => {
  const { run, cwd, command } = projectWith({ 'a.cjs': race('old') });
  const first = await run([], command);
  writeFileSync(join(cwd, 'known.json'), `\uFEFF${JSON.stringify({ tests: first.tests })}\r\n`);
  const known = await run(['--baseline', 'known.json'], command);
  writeFileSync(join(cwd, 'a.cjs'), PRELUDE + race('old') + race('new'));
  const more = await run(['--baseline', 'known.json'], command);
  expect([first.status, known.status, more.status]).toEqual([1, 0, 1]);
  expect(more.tests.filter(({ known }) => !known).map(({ name }) => name)).toEqual(['race: new']);
});

const MANY_ORDERS = `test('passed: many orders', () => Promise.all([1, 2, 3, 4, 5, 6].map(winner)));`;

test('a shard makes its part of the runs', async () => {
  const { run, command } = projectWith({ 'a.cjs': MANY_ORDERS });
  expect((await run(['--runs', '30', '--shard', '2/3'], command)).tests).toMatchObject([{ runs: 10 }]);
});

test('a budget goes to the test that has more schedules', async () => {
  const { run, command } = projectWith({ 'a.cjs': `test('passed: one order', () => {}); ${MANY_ORDERS}` });
  const [one, many] = (await run(['--time', '2.5'], command)).tests;
  expect(one).toMatchObject({ runs: 1, complete: true });
  expect(many).toMatchObject({ outcome: 'passed', complete: false });
  expect(many.runs).toBeGreaterThan(1);
});

test('tests that share a file of the project do not disturb each other on several cores', async () => {
  const code = `const { readFile, writeFile } = require('node:fs/promises');
    test('passed: at ' + require('node:os').tmpdir(), async () => {
      await writeFile('shared', __filename);
      await Promise.all([winner(), winner()]);
      assert.equal(await readFile('shared', 'utf8'), __filename);
    });`;
  const { run } = projectWith({ 'a.cjs': code, 'b.cjs': code });
  const { tests } = await run(['--jobs', '2'], commandOf('node', '--test-concurrency=1', 'a.cjs', 'b.cjs'));
  expect(misjudged(tests)).toEqual([]);
  expect(tests).toHaveLength(2);
});

test('tests that share state from a hook are no race', async () => {
  const { run, command } = projectWith({
    'a.cjs': `let count = 0;
      const next = async () => (await Promise.all([winner(), winner()]), ++count);
      for (const n of [0, 1, 2]) test('passed: visit ' + n, async () => assert.equal((await next()) % 5, n + 1));`,
  });
  expect(misjudged((await run(['--runs', '20'], command)).tests)).toEqual([]);
});

test('a failure of the first pass is explained by a longer delay', async () => {
  const { run, command } = projectWith({
    'a.cjs': `const fs = require('node:fs');
      const { setTimeout: sleep } = require('node:timers/promises');
      const isFirstPass = !fs.existsSync('seen');
      fs.writeFileSync('seen', '');
      test('race: slow', async () => {
        const read = isFirstPass ? sleep(400) : fs.promises.stat('.');
        assert.ok(await Promise.race([read.then(() => true), sleep(200)]));
      });`,
  });
  expect((await run([], command)).tests).toMatchObject([{ trigger: expect.stringContaining('200 ms') }]);
});

test('what is outside is used once, unless it is allowed', async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.end())).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address();
  const { run, cwd, command, outside } = projectWith({
    'a.cjs': `test('connects', (_, done) => void require('node:net').connect(${port}, '127.0.0.1').resume().on('close', () => done()));
      test('starts', () => void require('node:child_process').execFileSync('true'));
      test('writes', () => require('node:fs').writeFileSync(process.env.OUTSIDE + '/file', ''));`,
  });
  const refused = await run(['--runs', '3'], command);
  expect([refused.status, connections]).toEqual([0, 1]);
  const flags = refused.tests.flatMap(({ allow }) => allow);
  expect(flags).toEqual([
    `--allow-connections=127.0.0.1:${port}`,
    '--allow-child-processes',
    `--allow-writes-in=${outside}`,
  ]);

  const outcomes = async (given) => (await run(['--runs', '3', ...given], command)).tests.map(({ outcome }) => outcome);
  expect(await outcomes(flags)).toEqual(['passed', 'passed', 'passed']);
  expect(connections).toBe(5);
  const allow = { connections: [port], writes: [outside] };
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ loopscope: { test: { allow } } }));
  expect(await outcomes([])).toEqual(['passed', 'unexplored', 'passed']);
});

test('work that the model does not know is waited for with --allow-escapes', async () => {
  const { run, command } = projectWith({
    'a.cjs': `const Database = require('libsql/promise');
      test('waits', async () => void (await new Database(':memory:').exec('select 1')));`,
  });
  const [refused] = (await run(['--runs', '2'], command)).tests;
  expect(refused).toMatchObject({ outcome: 'unexplored', allow: ['--allow-escapes'] });
  expect((await run(['--runs', '2', '--allow-escapes'], command)).tests).toMatchObject([{ outcome: 'passed' }]);
});

test('scripts around the runner run once, and their failure is not hidden', async () => {
  const { run, cwd, read } = projectWith({ 'a.cjs': MANY_ORDERS });
  const scripts = { pretest: 'echo before >> log', test: 'node --test a.cjs && exit 3' };
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ scripts }));
  const { status, stderr, tests } = await run(['--runs', '5'], ['npm', 'test']);
  expect([status, read('log'), tests[0].runs]).toEqual([1, 'before\n', 5]);
  expect(stderr).toContain('The command ended with status 3');
});

test('a test that a failed hook kept from running has failed', async () => {
  const { run, cwd } = project();
  writeFileSync(
    join(cwd, 'a.cjs'),
    "before(() => { throw new Error('no set-up'); }); it('a', () => {}); it('b', () => {});",
  );
  const { status, tests } = await run([], commandOf('mocha', 'a.cjs'));
  const failed = { outcome: 'failed', reason: expect.stringContaining('no set-up') };
  expect({ status, tests }).toMatchObject({ status: 1, tests: [failed, failed] });
});

test('a replay never passes once the code has changed', async () => {
  const { run, cwd, command } = projectWith({ 'a.cjs': race('one') });
  const [{ replay }] = (await run([], command)).tests;
  writeFileSync(join(cwd, 'a.cjs'), `${PRELUDE} test('race: one', () => {});`);
  const { status, tests } = await run(['--replay', replay], command);
  expect({ status, tests }).toMatchObject({
    status: 1,
    tests: [{ outcome: 'failed', reason: expect.stringContaining('diverged') }],
  });
});

test('an interrupt ends the runner that is being repeated, and leaves no folder', async () => {
  const { cwd, command, outside } = projectWith({
    'a.cjs': `require('node:fs').appendFileSync('pids', process.pid + ' '); ${MANY_ORDERS}`,
  });
  const args = [dist('cli'), 'test', '--runs', '1000000', '--', ...command];
  const { child, closed, output } = startNode(args, { cwd, env: { TMPDIR: outside } });
  const pids = () => readFileSync(join(cwd, 'pids'), 'utf8').trim().split(' ');
  await vi.waitFor(() => expect(pids()).toHaveLength(2), 60_000);
  child.kill('SIGINT');
  expect((await closed)[0]).toBe(130);
  expect(output.stderr).toContain('1 unexplored');
  expect(() => process.kill(Number(pids()[1]), 0)).toThrow('ESRCH');
  expect(readdirSync(outside)).toEqual([]);
});

test('a runner that is being repeated does not outlive the command', async () => {
  const { cwd, command } = projectWith({
    'a.cjs': `require('node:fs').appendFileSync('pids', process.pid + ' '); ${MANY_ORDERS}`,
  });
  const { child } = startNode([dist('cli'), 'test', '--runs', '1000000', '--', ...command], {
    cwd,
    env: { TMPDIR: cwd },
  });
  const pids = () => readFileSync(join(cwd, 'pids'), 'utf8').trim().split(' ');
  await vi.waitFor(() => expect(pids()).toHaveLength(2), 60_000);
  child.kill('SIGKILL');
  // In a container, nothing may reap it.
  const state = () => spawnSync('ps', ['-o', 'state=', '-p', pids()[1]], { encoding: 'utf8' }).stdout.trim();
  await vi.waitFor(() => expect(state()).toMatch(/^Z?$/), { timeout: 60_000, interval: 200 });
});

test.for([
  ['LOOPSCOPE_NO_TESTS', []],
  ['LOOPSCOPE_BAD_REPLAY', ['--replay', 'ls1.abc']],
  ['LOOPSCOPE_BAD_BASELINE', ['--baseline', 'store.cjs']],
  ['LOOPSCOPE_BAD_OUTPUT', ['--html', 'store.cjs/pages']],
  ['LOOPSCOPE_USAGE', ['--shard', '3/2']],
  ['LOOPSCOPE_BAD_CONFIG', [], { loopscope: { test: { allow: { connection: true } } } }],
])('%s', async ([code, flags, manifest]) => {
  const { run, cwd } = project();
  if (manifest) writeFileSync(join(cwd, 'package.json'), JSON.stringify(manifest));
  expect(await run(flags, [process.execPath, '-e', '0'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(code),
  });
});
