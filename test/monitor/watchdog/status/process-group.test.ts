import { chmodSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { proveIdentity, verifierFor } from '../../../../src/monitor/watchdog/status/membership.ts';
import { dist, root, scratchDir } from '../../../support.ts';
import { APP, culprit, eventually, REGISTER, startApp } from './support.ts';

const stallsAt = (marker) =>
  `loopscope_culprit_stalls_total{kind="block",scope="runtime",culprit="${culprit(marker)}"}`;
const workersUp = (app, count) =>
  eventually(async () => {
    expect(app.output.stdout.match(/listening/g).length).toBeGreaterThanOrEqual(count);
    expect(await app.metric('loopscope_processes')).toBe(count);
  });

describe.each([
  ['its primary', {}, [...REGISTER, APP]],
  ['only its workers', { ONLY_WORKERS: '1' }, [APP]],
])('a cluster with the monitor in %s', (_, env, args) => {
  test('has one port for all, which shows a hang in any worker', async () => {
    const app = await startApp({ WORKERS: '2', LOOPSCOPE_LIVE_MAX_BLOCKED_MS: '1000', ...env }, args);
    await workersUp(app, 2);
    await app.ready();
    // Workers take turns, so each of the two lines stalls in a different one.
    await eventually(async () => {
      expect((await app.ask('/report/200')).text).not.toBe((await app.ask('/search/200')).text);
      expect(await app.metric(stallsAt('report'))).toBeGreaterThan(0);
      expect(await app.metric(stallsAt('search'))).toBeGreaterThan(0);
    });

    const hung = Number((await app.ask('/hang')).text);
    await eventually(async () => expect((await app.status('/live')).text).toContain(`process ${hung} has been stuck`));
    const { status, processes } = await app.health();
    expect(status).toBe('blocked');
    expect(processes.find(({ pid }) => pid === hung).blockedMs).toBeGreaterThan(1000);
    expect(app.output.stderr).not.toContain('LOOPSCOPE_');
  });
});

test('totals outlive a worker, and a primary without workers is not ready', async () => {
  const app = await startApp({ WORKERS: '1' }, [
    ...REGISTER,
    '-e',
    `
    const cluster = require('node:cluster');
    cluster.setupPrimary({ exec: '${APP}', execArgv: ${JSON.stringify(REGISTER)} });
    cluster.fork();
    setInterval(() => {}, 1000);`,
  ]);
  const { text: pid } = await app.ask('/');
  await app.stallUntil('/report/200', stallsAt('report'));
  process.kill(Number(pid), 'SIGKILL');
  await eventually(async () => expect((await app.status('/ready')).status).toBe(503));
  expect(await app.metric(stallsAt('report'))).toBeGreaterThan(0);
});

test('when the worker that holds the port dies, another takes over', async () => {
  const app = await startApp({ WORKERS: '3', ONLY_WORKERS: '1' }, [APP]);
  for (const left of [3, 2]) {
    await workersUp(app, left);
    // The holder lists itself first.
    process.kill((await app.health()).processes[0].pid, 'SIGKILL');
  }
  await workersUp(app, 1);
  await app.ready();
});

test('npm leaves the port to the application', async () => {
  const dir = scratchDir();
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ scripts: { start: `node ${join(root, APP)}` } }));
  const env = { NODE_OPTIONS: `--require ${dist('register')}`, npm_config_update_notifier: 'false' };
  const app = await startApp(env, ['start', '--prefix', dir], 'npm');
  await app.ready();
  expect((await app.health()).processes).toBeUndefined();
  expect(app.output.stderr).not.toContain('LOOPSCOPE_');
});

test("behind a launcher of the user's own, the port speaks for the server and not for a busy helper", async () => {
  const app = await startApp({ NODE_OPTIONS: `--require ${dist('register')}` }, [
    '-e',
    `
    const { spawn } = require('node:child_process');
    spawn(process.execPath, ['-e', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300); console.log("helping", process.pid); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0)'], { stdio: 'inherit' });
    spawn(process.execPath, ['${APP}'], { stdio: 'inherit' });`,
  ]);
  await app.ready();
  await eventually(() => expect(app.output.stdout).toContain('helping'));
  await eventually(async () => expect((await app.health()).status).toBe('ok'));
  await app.ask('/hang');
  await eventually(async () => expect((await app.health()).blockedMs).toBeGreaterThan(300));
  expect(app.output.stderr).not.toContain('LOOPSCOPE_');
});

test('an unrelated application is not merged in', async () => {
  const first = await startApp();
  await first.ready();
  const second = await startApp({ LOOPSCOPE_PORT: first.port });
  await eventually(() => expect(second.output.stderr).toContain('LOOPSCOPE_PORT_IN_USE'));
  expect(await first.metric('loopscope_processes')).toBe(1);
});

test('loopscope run serves the port from the application', async () => {
  const app = await startApp({}, [dist('cli'), 'run', APP]);
  await app.ready();
  expect(await app.metric('loopscope_processes')).toBe(1);
});

test('a cluster with the monitor only in its primary is ready once a worker listens', async () => {
  const script = `
    const cluster = require('node:cluster');
    cluster.setupPrimary({ exec: '${APP}', execArgv: [] });
    cluster.fork();`;
  const app = await startApp({}, [...REGISTER, '-e', script]);
  await app.ready();
  expect(await app.metric('loopscope_processes')).toBe(1);
});

test.runIf(process.getuid() === 0)('a cluster whose primary drops root is ready', async () => {
  const dir = scratchDir();
  cpSync(join(root, 'dist'), join(dir, 'dist'), { recursive: true });
  cpSync(join(root, APP), join(dir, 'app.cjs'));
  writeFileSync(
    join(dir, 'main.cjs'),
    "process.chdir(__dirname); process.getuid() || process.setuid(65534); require('./app.cjs');",
  );
  chmodSync(dir, 0o755);
  const app = await startApp({ WORKERS: '2' }, ['--require', join(dir, 'dist/register.cjs'), join(dir, 'main.cjs')]);
  await workersUp(app, 2);
  await app.ready();
});

test.runIf(process.platform === 'linux')('only a descendant that can name its thread joins a group', () => {
  const [ours, others] = [verifierFor(process.ppid), verifierFor(2 ** 22 + 1)];
  const greeting = proveIdentity();
  expect([ours(greeting), others(greeting), ours(`${greeting}0`), ours('')]).toEqual([true, false, false, false]);
});
