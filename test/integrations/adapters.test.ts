import { once } from 'node:events';
import { connect } from 'node:net';
import express from 'express';
import request from 'supertest';
import { describe, expect, onTestFinished, test } from 'vitest';
import { expressTemplate } from '../../src/monitor/host/express-template.ts';
import { loopscope } from '../../src/integrations/adapters/http.ts';
import { exemption } from '../../src/integrations/shedding/exempt.ts';
import { eventually, REGISTER, startApp } from '../status/support.ts';

const SERVERS = 'test/integrations/fixtures/servers.mjs';
const start = (framework, options, env = {}) =>
  startApp(env, [...REGISTER, SERVERS, framework, JSON.stringify(options)]);

/** Keeps more requests open than the server can answer in time. Returns a function that stops and gives the answers. */
function overload(app) {
  const answers = [];
  let running = true;
  const clients = Array.from({ length: 50 }, async (_, client) => {
    for (let count = 0; running; count++) {
      const path = `/teams/red/work/5?${client}-${count}`;
      answers.push({ path, ...(await app.ask(path)) });
    }
  });
  return { answers, stop: () => ((running = false), Promise.all(clients)) };
}

describe.each(['http', 'express', 'fastify', 'koa', 'hono'])('%s', (framework) => {
  test('sheds under overload, spares exempt paths, keeps async context, recovers, and names routes', async () => {
    const app = await start(framework, { exempt: ['/health'], retryAfterSeconds: 7 }, { LOOPSCOPE_ROUTES: '1' });
    const route = 'loopscope_route_stalls_total{scope="runtime",route="GET /teams/:team/work/:ms"}';
    await app.stallUntil('/teams/blue/work/150', route);

    const { answers, stop } = overload(app);
    const rejections = () => answers.filter(({ status }) => status === 503);
    await eventually(() => expect(rejections().length).toBeGreaterThan(20));
    for (let count = 0; count < 5; count++) expect((await app.ask('/health?full')).status).toBe(200);
    await stop();

    expect(rejections()[0].headers.get('retry-after')).toBe('7');
    const accepted = answers.filter(({ status }) => status !== 503);
    expect(accepted.map(({ text }) => text)).toEqual(accepted.map(({ path }) => path));
    expect(await app.metric('loopscope_requests_shed_total')).toBe(rejections().length);
    expect((await app.ask('/teams/red/work/1')).status).toBe(200);
  });
});

test('a rejection does not wait for the body', async () => {
  const app = await start('express', {});
  const { stop } = overload(app);
  await app.ask('/health');
  await eventually(async () => {
    const socket = connect(Number(/\d+/.exec(app.output.stdout)), '127.0.0.1');
    onTestFinished(() => socket.destroy());
    socket.write('GET /teams/red/work/10 HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n');
    expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 503/);
  });
  await stop();
});

test.each(['stall', 'suspension'])('the backlog of a %s is served whole', async (cause) => {
  const app = await start('fastify', {});
  for (let count = 0; count < 30; count++) await app.ask('/teams/red/work/8');
  const stall = cause === 'stall' ? app.ask('/teams/red/work/700') : app.child.kill('SIGSTOP');
  const backlog = Array.from({ length: 60 }, () => app.ask('/teams/red/work/8'));
  if (cause === 'suspension') setTimeout(() => app.child.kill('SIGCONT'), 700);
  await stall;
  expect(new Set((await Promise.all(backlog)).map(({ status }) => status))).toEqual(new Set([200]));
});

test.each([
  ['/health', '/health/?deep', true],
  ['/health', '/healthy', false],
  ['/health', '/health/more', false],
  ['/users/:id', '/users/7', true],
  ['/users/:id', '/users', false],
  ['/admin/*', '/admin/a/b', true],
  ['/상태', '/%EC%83%81%ED%83%9C', true],
])('exempting %s: %s is %s', (pattern, url, exempt) => {
  expect(exemption([pattern], (text) => text)(url)).toBe(exempt);
});

test.each([
  { maxDelayMs: '50' },
  { maxDelayMs: 0 },
  { retryAfterSeconds: '1\r\nX: y' },
  { exempt: '/health' },
  { maxDelay: 5 },
  { route: '/a' },
])('%j is refused', (options) =>
  expect(() => loopscope(() => {}, options)).toThrow(expect.objectContaining({ code: 'LOOPSCOPE_BAD_OPTION' })),
);

test.each([
  ['/plain/7', '/plain/:id'],
  ['/orgs/orgs/repos/a%20b/issues', '/orgs/:org/repos/:repo/issues'],
  ['/ORGS/acme/repos/x', '/orgs/:org/repos/:repo'],
  ['/v2/orgs/acme/repos/x/issues?q=1', '/v2/orgs/:org/repos/:repo/issues'],
  ['/tenants/acme/admin/users/7', '/tenants/:tenant/admin/users/:id'],
])("Express's %s is %s", async (url, template) => {
  const answer = (incoming, response) => response.send(expressTemplate(incoming));
  const orgs = express.Router().use('/repos/:repo', express.Router().get('/', answer).get('/issues', answer));
  const admin = express().use('/admin', express.Router().get('/users/:id', answer));
  const app = express()
    .get('/plain/:id', answer)
    .use(['/orgs/:org', '/v2/orgs/:org'], orgs)
    .use('/tenants/:tenant', admin);
  const server = app.listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  expect((await request(server).get(url)).text).toBe(template);
});
