import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, occupyPort } from '../../../ports.mjs';
import { MAX_CONNECTIONS } from '../../../../src/monitor/watchdog/status/server.ts';
import { findProgram, node, root } from '../../../support.ts';
import { APP, culprit, eventually, REGISTER, startApp } from './support.ts';

const promtool = findProgram('promtool');
const lostAt = (marker) =>
  `loopscope_culprit_lost_seconds_total{kind="block",scope="runtime",culprit="${culprit(marker)}"}`;

test('an endless loop is reported while it lasts, and fails /live only after the limit', async () => {
  const app = await startApp({ LOOPSCOPE_LIVE_MAX_BLOCKED_MS: '1500' });
  await app.ready();
  await app.ask('/hang');
  const first = await eventually(async () => {
    const health = await app.health();
    expect(health.blockedMs).toBeGreaterThan(200);
    return health;
  });
  expect(first.status).toBe('blocked');
  await eventually(async () => expect((await app.health()).maxDelayMs).toBeGreaterThan(first.maxDelayMs + 100));
  await eventually(async () => expect((await app.status('/live')).status).toBe(503));
  expect((await app.health()).blockedMs).toBeGreaterThan(1500);
  expect((await app.status('/health')).status).toBe(200);
  await eventually(async () => expect((await app.status('/ready')).text).toContain('has been stuck'));
  expect((await app.health()).blockedMs).toBeGreaterThan(3000);
  await eventually(async () => expect(await app.metric(lostAt('hang'))).toBeGreaterThan(0.4));
  expect(await app.metric('loopscope_eventloop_blocked_seconds')).toBeGreaterThan(1.5);
  if (promtool) execFileSync(promtool, ['check', 'metrics'], { input: (await app.status('/metrics')).text });
});

test('a program that hangs before its loop ever turns is blocked too', async () => {
  const app = await startApp({}, ['-e', "require('loopscope').monitor(); for (;;);"]);
  await eventually(async () => expect((await app.health()).meanDelayMs).toBeGreaterThan(200));
  expect(await app.health()).toMatchObject({ status: 'blocked', utilization: 1 });
});

test('one stall fails no probe, is counted once, and stays in the window however often it is read', async () => {
  const app = await startApp({
    LOOPSCOPE_READY_MAX_DELAY_MS: '200',
    LOOPSCOPE_READY_MAX_BLOCKED_MS: '20000',
    LOOPSCOPE_ROUTES: '1',
  });
  await app.ready();
  await eventually(async () => expect(await app.metric('loopscope_eventloop_delay_seconds_count')).toBeGreaterThan(20));
  let answered = false;
  app.ask('/report/900').then(() => (answered = true));
  while (!answered)
    expect([(await app.status('/live')).status, (await app.status('/ready')).status]).toEqual([200, 200]);
  for (let read = 0; read < 3; read++) expect((await app.health()).maxDelayMs).toBeGreaterThan(850);
  await eventually(async () => expect(await app.metric(lostAt('report'))).toBeGreaterThan(0.45));
  expect((await app.metric(lostAt('report'))) * 1000).toBeLessThan((await app.health()).maxDelayMs + 100);
  expect(await app.metric(lostAt('report').replace('lost_seconds', 'stalls'))).toBe(1);
  expect(
    await app.metric('loopscope_route_lost_seconds_total{scope="runtime",route="GET /report/:id"}'),
  ).toBeGreaterThan(0.45);
  const bucket = (le) => app.metric(`loopscope_eventloop_delay_seconds_bucket{le="${le}"}`);
  await eventually(async () => expect((await bucket('+Inf')) - (await bucket('0.5'))).toBeGreaterThanOrEqual(1));
});

test('/metrics counts the stalls that stats() counts', async () => {
  const app = await startApp();
  await app.stallUntil('/expected/200', 'loopscope_uncounted_stalls_total{scope="expected"}');
  await app.stallUntil('/search/200', 'loopscope_stalls_total{kind="block"}');
  await eventually(async () => {
    const counts = (await app.status('/metrics')).text.matchAll(/^loopscope_stalls_total\S* (\d+)$/gm);
    const total = [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
    expect(total).toBe(JSON.parse((await app.ask('/stats')).text).stalls);
  });
});

test("an idle loop reads its own lateness, not the timer's period", async () => {
  const app = await startApp();
  await eventually(async () => {
    expect(await app.metric('loopscope_eventloop_delay_seconds_count')).toBeGreaterThan(20);
    expect((await app.health()).p50DelayMs).toBeLessThan(2);
  });
});

test('/ready waits for the application to listen, and fails while it closes', async () => {
  const app = await startApp({ LISTEN_ON_INPUT: '1' });
  await eventually(async () =>
    expect(await app.status('/ready')).toMatchObject({ status: 503, text: 'not listening yet\n' }),
  );
  expect((await app.status('/live')).status).toBe(200);
  app.child.stdin.write('go');
  await app.ready();
  app.ask('/close').catch(() => {});
  await eventually(async () => expect(await app.status('/ready')).toMatchObject({ status: 503, text: 'draining\n' }));
});

test('drain() fails /ready while the application still answers', async () => {
  const app = await startApp();
  await app.ask('/drain');
  expect((await app.status('/ready')).status).toBe(503);
  expect((await app.ask('/')).status).toBe(200);
  expect(app.output.stderr).not.toContain('PORT_IN_USE');
});

test('overload fails /ready only when asked to', async () => {
  const apps = await Promise.all([startApp({ LOOPSCOPE_READY_MAX_DELAY_MS: '5' }), startApp()]);
  await eventually(async () => {
    await Promise.all(apps.map((app) => app.ask('/report/100')));
    expect((await apps[0].status('/ready')).text).toBe('overloaded\n');
    expect((await apps[1].health()).meanDelayMs).toBeGreaterThan(5);
  });
  expect((await apps[1].status('/ready')).status).toBe(200);
});

test('bound wider, it serves no source and no absolute path', async () => {
  const app = await startApp({ LOOPSCOPE_HOST: '0.0.0.0', LOOPSCOPE_SOURCE: '1' });
  await app.stallUntil('/report/200', lostAt('report'));
  for (const path of ['/health', '/metrics', '/live', '/ready', '/nowhere']) {
    const page = await app.status(path);
    for (const secret of [root, 'Date.now', 'slowReport']) expect(page.text).not.toContain(secret);
  }
});

test('monitor() opens the port before it returns, sees an earlier server, and frees the port on stop()', async () => {
  const script = `
    const { monitor } = require('loopscope');
    const server = require('node:http').createServer().listen(0, '127.0.0.1', async () => {
      const first = monitor({ port: 0 });
      const url = first.statusUrl();
      console.log(new URL(url).hostname, (await fetch(url + '/ready')).status);
      first.stop();
      const second = monitor({ port: Number(new URL(url).port) });
      console.log(first.statusUrl(), second.statusUrl() === url);
      server.close();
    });`;
  expect(await node(['-e', script])).toMatchObject({ stdout: '127.0.0.1 200\nnull true\n', stderr: '', status: 0 });
});

test('a port in use is named once, the application runs, and the port is taken when it comes free', async () => {
  const { port, release } = await occupyPort();
  const app = await startApp({ LOOPSCOPE_PORT: port });
  expect((await app.ask('/')).status).toBe(200);
  await release();
  await app.ready();
  expect(app.output.stderr.match(/.*PORT_IN_USE.*/g)).toEqual([
    expect.stringContaining(`Port ${port} on 127.0.0.1 is in use`),
  ]);
});

test.each([
  ['LOOPSCOPE_PORT', 'http'],
  ['LOOPSCOPE_PORT', '70000'],
  ['LOOPSCOPE_HOST', 'http://localhost'],
  ['LOOPSCOPE_SUMMARY_MS', '5s'],
  ['LOOPSCOPE_READY_PORTS', '3000;3001'],
])('%s=%s gets one clear line, and the program runs', async (name, value) => {
  const result = await node([...REGISTER, '-p', '42'], { env: { [name]: value } });
  expect(result).toMatchObject({ stdout: '42\n', status: 0 });
  expect(result.stderr).toMatch(new RegExp(`^loopscope: ${name} is .*Set it to .*LOOPSCOPE_BAD_OPTION]\n$`));
});

test('malformed requests, slow clients and 1,000 idle connections leave it answering', async () => {
  const app = await startApp();
  await app.ready();
  const open = () => connect(app.port, '127.0.0.1').on('error', () => {});
  expect(await text(open().end('\0\xffnot http\r\n\r\n'))).toMatch(/^HTTP\/1.1 400/);
  expect(await text(open().end('GET /health?probe=1 HTTP/1.0\r\n\r\n'))).toContain('"status"');
  expect((await app.status('/health', { method: 'POST', body: 'x' })).status).toBe(405);
  expect((await app.status('/health/', { method: 'HEAD' })).status).toBe(200);
  expect((await app.status('/%')).status).toBe(404);

  const sockets = Array.from({ length: 1050 }, open);
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
  for (const socket of sockets.slice(1000)) socket.write('GET /hea');
  await Promise.all(sockets.map((socket) => once(socket.resume(), 'connect')));
  await eventually(() => expect(sockets.filter(({ closed }) => !closed).length).toBeLessThanOrEqual(MAX_CONNECTIONS));
  expect(await text(open().end('GET /live HTTP/1.0\r\n\r\n'))).toMatch(/^HTTP\/1.1 200/);
  expect((await app.ask('/')).status).toBe(200);
});

test('the summary line comes at its interval, and needs no port', async () => {
  const app = await startApp({ LOOPSCOPE_PORT: '', LOOPSCOPE_SUMMARY_MS: '200' });
  await app.ask('/hang');
  const line = /^loopscope: pid \d+: delay mean .+, p99 .+, max .+; utilization \d+%.*; blocked for .+$/m;
  await eventually(() => expect(app.output.stderr).toMatch(line));
});

test('an open port does not keep a finished program alive', async () => {
  const result = await node([...REGISTER, '-p', JSON.stringify(APP)], { env: { LOOPSCOPE_PORT: await freePort() } });
  expect(result).toMatchObject({ stdout: `${APP}\n`, status: 0 });
});

test('where worker threads are not allowed, it says that it cannot listen, and the program runs', async () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const result = await node([flag, '--allow-fs-read=*', ...REGISTER, '-p', '42'], { env: { LOOPSCOPE_PORT: '0' } });
  expect(result).toMatchObject({ stdout: '42\n', status: 0 });
  expect(result.stderr).toContain('[LOOPSCOPE_CANNOT_LISTEN]');
});
