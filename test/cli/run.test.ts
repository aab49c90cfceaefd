import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, record, spin, until } from '../monitor/support.ts';
import { dist, loopscope, root, startNode } from '../support.ts';

const stalling = (name, ms = 300) => `setTimeout(function ${name}() {\n${spin(ms)}\n}, 50);\n`;

test('the demo names the route, the call and the line', async () => {
  const { stderr, status } = await loopscope(['run', 'examples/slow-upload/demo.mjs']);
  expect(stderr).toMatch(
    /POST \/logs blocked the loop for .+ in the poll phase: JSON\.parse at examples\/slow-upload\/server\.mjs:11/,
  );
  expect(stderr).toContain('const records = await parseJson(text);');
  expect(status).toBe(0);
});

test.for([
  ['examples/express-app/server.cjs', [], ['bcrypt.hashSync', 'marked.parse', 'yaml.load']],
  [
    'examples/fastify-app/server.ts',
    ['--', process.execPath, '--import', 'tsx'],
    ['= hashSync(', 'marked.parse', '= load('],
  ],
])("%s: work in published packages is traced to the application's lines", async ([file, command, calls]) => {
  const server = startNode([dist('cli'), 'run', ...command, file], { env: { PORT: '0' } });
  const [, port] = await until(() => /port (\d+)/.exec(server.output.stdout));
  await startNode(['examples/load.mjs', port, '1']).closed;
  const source = readFileSync(join(root, file), 'utf8').split('\n');
  const expected = ['/login', '/notes/:\\w+/preview', '/config'].map((route, index) => {
    const line = source.findIndex((text) => text.includes(calls[index])) + 1;
    return new RegExp(
      `(POST ${route} blocked|during POST ${route}).*: ${calls[index].replace(/^= |\($/g, '')} at ${file}:${line}\\n`,
    );
  });
  await until(() => expected.every((pattern) => pattern.test(server.output.stderr))).catch(() => {});
  for (const pattern of expected) expect(server.output.stderr).toMatch(pattern);
});

test('input, output, arguments and the exit code pass through', async () => {
  const dir = project({
    'app.cjs': 'console.log(process.argv.slice(2), require("fs").readFileSync(0, "utf8")); process.exitCode = 7;',
  });
  const { stdout, status } = await loopscope(['run', '--fail', 'app.cjs', '--fail', '--', 'a b'], {
    cwd: dir,
    input: 'typed',
  });
  expect({ stdout, status }).toEqual({ stdout: "[ '--fail', '--', 'a b' ] typed\n", status: 7 });
});

test('a signal reaches the command, and ends the run as it ended the command', async () => {
  const dir = project({ 'app.cjs': 'console.log("ready"); setInterval(() => {}, 1000);' });
  const { child, output, closed } = startNode([dist('cli'), 'run', 'app.cjs'], { cwd: dir });
  await until(() => output.stdout);
  child.kill('SIGTERM');
  expect(await closed).toEqual([null, 'SIGTERM']);
  expect(output.stderr).toContain('Nothing blocked the loop');
});

test('--fail trips on a stall behind npm, unless it is ignored', async () => {
  const dir = project({ 'package.json': '{"scripts":{"go":"node jobs/app.cjs"}}', 'jobs/app.cjs': stalling('job') });
  const { status, file, recording } = await record(dir, ['--fail', '--', 'npm', 'run', 'go']);
  expect(status).toBe(1);
  expect(recording.headers.map(({ launcher }) => launcher)).toEqual([true, false]);
  const reportStatus = async (pattern) => (await loopscope(['report', '--fail', '--ignore', pattern, file])).status;
  const statuses = await Promise.all(
    ['jobs/app.cjs', './jobs/', 'jobs/*.cjs:2', 'app.cjs:9', 'pp.cjs'].map(reportStatus),
  );
  expect(statuses).toEqual([0, 0, 0, 1, 1]);
});

test('with a baseline from another checkout, only new causes fail', async () => {
  const { file } = await record(project({ 'app.cjs': stalling('known', 450) }), ['app.cjs']);
  const against = (code) => record(project({ 'app.cjs': code }), ['--fail', '--baseline', file, 'app.cjs']);
  expect((await against(`\n\n\n${stalling('known')}`)).status).toBe(0);
  const { status, stderr } = await against(stalling('fresh'));
  expect(status).toBe(1);
  expect(stderr).toMatch(/\[new] fresh at app\.cjs:2[^]*\[fixed] known/);
});

test('with no stall, the verdict says overloaded and where, or waiting', async () => {
  const dir = project({
    'busy.cjs': `const end = Date.now() + 2500;\nsetImmediate(function work() {\n${spin(4)}\nif (Date.now() < end) setImmediate(work);\n});`,
    'idle.cjs': 'setTimeout(() => {}, 700);',
  });
  const [busy, idle] = await Promise.all(
    ['busy.cjs', 'idle.cjs'].map((file) => loopscope(['run', '--threshold', '2000', file], { cwd: dir })),
  );
  expect(busy.stderr).toMatch(/overloaded[^]*Busiest lines\n.* work at busy\.cjs:3/);
  expect(idle.stderr).toContain('mostly waiting');
});

test.for([
  [['missing.js'], 'LOOPSCOPE_NO_SCRIPT', 2],
  [['--threshold', 'abc', 'app.cjs'], 'LOOPSCOPE_BAD_OPTION', 2],
  [['--json', 'no/folder/x.ndjson', 'app.cjs'], 'LOOPSCOPE_UNWRITABLE', 2],
  [['--json', 'app.cjs', 'app.cjs'], 'LOOPSCOPE_NOT_A_RECORDING', 2],
  [['--baseline', 'missing.ndjson', 'app.cjs'], 'LOOPSCOPE_UNREADABLE', 2],
  [['--', 'no-such-program'], 'LOOPSCOPE_NO_COMMAND', 2],
  [['--', 'true'], 'LOOPSCOPE_NO_NODE_PROCESS', 0],
  [['true'], 'LOOPSCOPE_NO_NODE_PROCESS', 0],
  [['--fail', '--', 'true'], 'LOOPSCOPE_NO_NODE_PROCESS', 2],
])('run %j gets one line with %s', async ([args, code, status]) => {
  const dir = project({ 'app.cjs': '// mine' });
  const result = await loopscope(['run', ...args], { cwd: dir });
  expect(result).toMatchObject({
    status,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^loopscope: .*\\[${code}]\\n$`)),
  });
  expect(readFileSync(join(dir, 'app.cjs'), 'utf8')).toBe('// mine');
});

test('a log that opens with a finding is not replaced', async () => {
  const log = '{"type":"finding","id":"1"}\nlistening on port 3000\n';
  const dir = project({ 'app.log': log, 'app.cjs': '' });
  expect((await loopscope(['run', '--json', 'app.log', 'app.cjs'], { cwd: dir })).status).toBe(2);
  expect(readFileSync(join(dir, 'app.log'), 'utf8')).toBe(log);
});

test('an earlier recording survives a command that cannot start', async () => {
  const dir = project({});
  const earlier = readFileSync(join(root, 'test/cli/fixtures/recording-v1.ndjson'), 'utf8');
  writeFileSync(join(dir, 'r.ndjson'), earlier);
  await loopscope(['run', '--json', 'r.ndjson', '--', 'no-such-program'], { cwd: dir });
  expect(readFileSync(join(dir, 'r.ndjson'), 'utf8')).toBe(earlier);
});

test.for([
  ['SIGTERM', 'its group', -1],
  ['SIGINT', 'its group', -1],
  ['SIGINT', 'run alone', 1],
])('%s sent to %s reaches the command once', async ([signal, , sign]) => {
  const dir = project({
    'app.cjs': `let count = 0; setInterval(() => {}, 1000);
      process.on('${signal}', () => count++ || setTimeout(() => { console.log(count); process.exit(); }, 1000));
      console.log('ready');`,
  });
  const { child, output, closed } = startNode([dist('cli'), 'run', 'app.cjs'], { cwd: dir });
  await until(() => output.stdout);
  process.kill(sign * child.pid, signal);
  await closed;
  expect(output.stdout).toBe('ready\n1\n');
});

test('a recording that a service is appending to is left as it is', async () => {
  const cwd = project({ 'app.cjs': 'console.log("ready"); setInterval(() => {}, 1000);', 'other.cjs': '' });
  const service = startNode(['-r', dist('register'), 'app.cjs'], { cwd, env: { LOOPSCOPE_JSON: 'r.ndjson' } });
  await until(() => service.output.stdout);
  const { status, stderr } = await loopscope(['run', '--json', 'r.ndjson', 'other.cjs'], { cwd });
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining('LOOPSCOPE_RECORDING_IN_USE') });
  expect(readFileSync(join(cwd, 'r.ndjson'), 'utf8')).toContain(`"pid":${service.child.pid}`);
});

test('--fail does not pass when the recording could not be written', async () => {
  const cwd = project({ 'app.cjs': stalling('unrecorded') });
  const limited = ['sh', '-c', `ulimit -f 1; exec "${process.execPath}" app.cjs`];
  const { status, stderr } = await loopscope(['run', '--fail', '--', ...limited], { cwd });
  expect(status).not.toBe(0);
  expect(stderr).not.toContain('Nothing blocked the loop');
});

test('a missing temporary folder and the permission model each get a line that says what to change', async () => {
  const cwd = project({ 'app.cjs': 'console.log("ran")' });
  const noFolder = await loopscope(['run', 'app.cjs'], { cwd, env: { TMPDIR: join(cwd, 'missing') } });
  expect(noFolder.stderr).toMatch(/^loopscope: .*Set TMPDIR.*\[LOOPSCOPE_UNWRITABLE]\n$/);
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const denied = await loopscope(['run', '--', process.execPath, flag, '--allow-fs-read=*', 'app.cjs'], { cwd });
  expect(denied).toMatchObject({ stdout: 'ran\n', stderr: expect.stringContaining('--allow-fs-write') });
});

test('the busiest lines hold the stalls of a loop that is otherwise idle', async () => {
  const code = `let left = 2;\nconst timer = setInterval(function rare() {\n${spin(150)}\nif (--left === 0) clearInterval(timer);\n}, 900);`;
  const { file } = await record(project({ 'app.cjs': code }), ['app.cjs']);
  const { busiest } = JSON.parse((await loopscope(['report', '--json', file])).stdout);
  expect(busiest[0]).toMatchObject({ function: 'rare', line: 3 });
});
