import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { initdb, redisServer, startPostgres, startRedis } from '../../databases.ts';
import { dist, loopscope, scratchDir, startNode } from '../../support.ts';
import { marked, project, readRecording, until } from '../support.ts';

const fixtures = join(import.meta.dirname, 'fixtures');

/** Presses Ctrl-C once the program is ready and its recording satisfies `isSettled`. */
async function interrupted(cwd, args, isSettled, env = {}) {
  const file = join(scratchDir(), 'recording.ndjson');
  const { child, output, closed } = startNode([dist('cli'), 'run', '--json', file, ...args], { cwd, env });
  await until(() => output.stdout.includes('ready'));
  const main = () => readRecording(file).pending.find(({ threadId }) => threadId === 0);
  await until(() => main() && isSettled(main(), output)).catch(() => {});
  await sleep(200);
  process.kill(-child.pid, 'SIGINT');
  const [, signal] = await closed;
  return { ...output, signal };
}

async function expectHeldBy(name, kind, words, env = {}) {
  const { line } = marked(join(fixtures, name), 'HOLDS');
  const isOnlyThat = ({ holders }) =>
    holders.length === 1 && holders[0].kind === kind && (kind !== 'socket' || holders[0].detail?.includes(':'));
  const { stderr, signal } = await interrupted(fixtures, [name], isOnlyThat, env);
  expect(stderr).toMatch(new RegExp(`The process was held open by:\n  ${words} at ${name}:${line}\n  To let it exit`));
  expect(signal).toBe('SIGINT');
}

test.each([
  ['interval.cjs', 'interval', 'an interval of 30.0 s, set'],
  ['express.cjs', 'server', String.raw`a server on 127.0.0.1:\d+, opened`],
  ['child.cjs', 'child', 'a child running cat, started'],
  ['worker.cjs', 'worker', 'a worker thread, started'],
  ['watch-file.cjs', 'watcher', 'a file watcher, started'],
  ['chokidar.mjs', 'watcher', String.raw`\d+ file watchers, started`],
])('Ctrl-C names the one line that holds %s open', (name, kind, words) => expectHeldBy(name, kind, words));

test.skipIf(!initdb)('a socket of pg is traced to the line that connected', async () => {
  const port = await startPostgres();
  for (const name of ['pg-client.cjs', 'pg-pool.mjs'])
    await expectHeldBy(name, 'socket', `a socket to 127.0.0.1:${port}, opened`, { POSTGRES_PORT: `${port}` });
});

test.skipIf(!redisServer)(
  'a socket of ioredis is traced to the line that made the client, also after a reconnection',
  async () => {
    const port = await startRedis();
    for (const name of ['ioredis.cjs', 'ioredis-reconnected.cjs'])
      await expectHeldBy(name, 'socket', `a socket to 127.0.0.1:${port}, opened`, { REDIS_PORT: `${port}` });
  },
);

test('what held a program is named though its handler for Ctrl-C ends it', async () => {
  const dir = project({
    'app.cjs': `const timer = setInterval(() => {}, 1000);\nprocess.on('SIGINT', () => clearInterval(timer));\nconsole.log('ready');`,
  });
  const { stderr, signal } = await interrupted(dir, ['app.cjs'], ({ holders }) => holders.length > 0);
  expect(stderr).toContain('an interval of 1.0 s, set at app.cjs:1');
  expect(signal).toBe(null);
});

test('a line is named through a source map that is in no file', async () => {
  const dir = project({
    'app.ts': `type Delay = number;\n\nconst delay: Delay = 5000;\n\nsetInterval(() => {}, delay);\nconsole.log('ready');`,
  });
  const args = ['--', process.execPath, '--import', import.meta.resolve('tsx'), 'app.ts'];
  const { stderr } = await interrupted(dir, args, ({ holders }) => holders.some(({ kind }) => kind === 'interval'));
  expect(stderr).toContain('an interval of 5.0 s, set at app.ts:5');
});

test('a handle that no line of the application led to is named by its package', async () => {
  const dir = project({ 'node_modules/runner/bin.cjs': `setTimeout(() => {}, 60_000);\nconsole.log('ready');` });
  const { stderr } = await interrupted(dir, ['node_modules/runner/bin.cjs'], ({ holders }) => holders.length > 0);
  expect(stderr).toContain('a timeout of 60.0 s, which belongs to runner');
});

test("a cluster worker's server is called a server, though Node holds the worker with a timer", async () => {
  const dir = project({
    'app.cjs': `const cluster = require('cluster');\nif (cluster.isPrimary) cluster.fork();\nelse require('net').createServer().listen(0, '127.0.0.1', () => setTimeout(console.log, 1000, 'ready'));`,
  });
  const { stderr } = await interrupted(dir, ['app.cjs'], () => true);
  expect(stderr).toMatch(/^ {2}a server(?:, opened at app.cjs:3)?$/m);
  expect(stderr).not.toContain('an interval');
});

test('a program that ends by itself has no holders to tell of', async () => {
  const dir = project({ 'app.cjs': 'setInterval(() => {}, 1000);\nsetTimeout(() => process.exit(), 400);' });
  const { stderr, status } = await loopscope(['run', '--timeout', '60', 'app.cjs'], { cwd: dir });
  expect(stderr).not.toMatch(/held open|TIMEOUT/);
  expect(status).toBe(0);
});

test('--timeout ends a command and all that it started, even if they ignore SIGTERM', async () => {
  const dir = project({
    'app.cjs': `process.on('SIGTERM', () => {});\nsetInterval(() => {}, 1000);\nrequire('fs').writeFileSync('pid', String(process.pid));`,
  });
  const command = `"${process.execPath}" app.cjs; echo never`;
  const { stderr, stdout, status } = await loopscope(['run', '--timeout', '3', '--', 'sh', '-c', command], {
    cwd: dir,
  });
  expect(stderr).toContain('still running after 3 s, and was ended. [LOOPSCOPE_TIMEOUT]');
  expect(stderr).toContain('an interval of 1.0 s, set at app.cjs:2');
  expect([stdout, status]).toEqual(['', 124]);
  expect(existsSync(`/proc/${readFileSync(join(dir, 'pid'), 'utf8')}/fd/1`)).toBe(false);
});

test.each(['0', 'soon', '-1'])('--timeout %s is refused', async (value) => {
  const { stderr, status } = await loopscope(['run', '--timeout', value, 'app.cjs']);
  expect([status, stderr]).toEqual([2, expect.stringContaining('LOOPSCOPE_USAGE')]);
});

test('an unanswered request names its await, and a stream is not unanswered', async () => {
  const dir = project({
    'app.cjs': `const http = require('node:http');
async function takeLock() {
  await new Promise(() => {});
}
const server = http.createServer(async function handle(request, response) {
  if (request.url === '/events') return response.flushHeaders();
  await null;
  await takeLock();
  response.end();
});
server.listen(0, '127.0.0.1', () => {
  for (const path of ['/orders/1', '/orders/2', '/events']) http.get({ host: '127.0.0.1', port: server.address().port, path });
  console.log('ready');
});`,
  });
  const { stderr } = await interrupted(dir, ['app.cjs'], (_, output) => output.stderr.includes('no answer'));
  const said = stderr.match(
    /2 requests to GET \/orders\/\S+ have had no answer for up to [\d.]+ s: handle\(\) waits at app.cjs:8, for takeLock\(\) at app.cjs:3\./g,
  );
  // Once while it runs, and once at the end.
  expect(said, stderr).toHaveLength(2);
  expect(stderr).not.toContain('/events has');
});
