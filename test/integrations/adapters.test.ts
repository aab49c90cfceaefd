import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import http2 from 'node:http2';
import { connect } from 'node:net';
import { inspect } from 'node:util';
import express from 'express';
import Fastify from 'fastify';
import request from 'supertest';
import { describe, expect, onTestFinished, test } from 'vitest';
import { expressTemplate } from '../../src/monitor/host/express-template.ts';
import { loopscope as fastifyPlugin } from '../../src/integrations/adapters/fastify.ts';
import { loopscope } from '../../src/integrations/adapters/http.ts';
import { pathTable, withoutIds } from '../../src/integrations/shedding/paths.ts';
import { eventually, REGISTER, startApp } from '../monitor/watchdog/status/support.ts';

const SERVERS = 'test/integrations/fixtures/servers.mjs';
const UPLOADS_LAST = { priority: { '/teams/upload/*': -1 } };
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

test.each(['http', 'express', 'fastify', 'koa', 'hono'])(
  '%s rejects by priority, in its own words',
  async (framework) => {
    const app = await start(framework, { priority: { '/teams/gold/*': 1 }, reject: true });
    const { answers, stop } = overload(app);
    await eventually(() => expect(answers.filter(({ status }) => status === 503).length).toBeGreaterThan(20));
    for (let count = 0; count < 10; count++) expect((await app.ask('/teams/gold/work/5')).status).toBe(200);
    await stop();
    const { text, headers } = answers.find(({ status }) => status === 503);
    expect(JSON.parse(text)).toEqual({ busy: true });
    expect(headers.get('retry-after')).toBe('1');
  },
);

test.each(['http', 'express', 'fastify', 'koa', 'hono'])(
  '%s starts no handler for a client that left',
  async (framework) => {
    const app = await start(framework, {});
    const port = await app.appPort();
    const sockets = Array.from({ length: 30 }, () => connect(port, '127.0.0.1').resume());
    const ask = (socket, path) => socket.write(`GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`);
    await Promise.all(sockets.map((socket) => (ask(socket, '/health'), once(socket, 'data'))));
    // Stopped, the server finds all the requests at once. The first handler outlasts the clients.
    app.child.kill('SIGSTOP');
    for (const socket of sockets) ask(socket, '/teams/leaving/work/100');
    await Promise.all(sockets.map((socket) => once(socket.end(), 'finish')));
    app.child.kill('SIGCONT');
    await Promise.all(sockets.map((socket) => once(socket, 'close')));
    await app.ask('/health');
    expect(app.output.stdout.match(/leaving/g)?.length ?? 0).toBeLessThan(3);
    expect(await app.metric('loopscope_requests_shed_total')).toBe(0);
  },
);

test.each(['express', 'hono'])('%s rejects a large upload without reading it', async (framework) => {
  const app = await start(framework, UPLOADS_LAST);
  const port = await app.appPort();
  const { answers, stop } = overload(app);
  await eventually(() => expect(answers.some(({ status }) => status === 503)).toBe(true));
  const body = Buffer.alloc(100 << 20);
  await eventually(async () => {
    const socket = connect({ port, host: '127.0.0.1', allowHalfOpen: true });
    onTestFinished(() => socket.destroy());
    socket
      .on('error', () => {})
      .write(`GET /teams/upload/work/5 HTTP/1.1\r\nHost: a\r\nContent-Length: ${body.length}\r\n\r\n`);
    const written = new Promise((resolve) => socket.write(body, resolve));
    expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 503.*connection: close/is);
    expect(await written).toBeInstanceOf(Error);
  });
  await stop();
});

test('HTTP/2 is shed too, and a rejected upload is stopped', async () => {
  const app = await start('http', UPLOADS_LAST, { HTTP2: '1' });
  const session = http2.connect(`http://127.0.0.1:${await app.appPort()}`, { maxSessionMemory: 1000 });
  onTestFinished(() => session.destroy());
  async function ask(path, body) {
    const stream = session.request({ ':path': path, ':method': body ? 'POST' : 'GET' }, { endStream: !body });
    if (body) stream.on('error', () => {}).end(body);
    const [[headers]] = await Promise.all([once(stream, 'response'), once(stream.resume(), 'close')]);
    return { status: headers[':status'] };
  }
  const { answers, stop } = overload({ ask });
  await eventually(() => expect(answers.filter(({ status }) => status === 503).length).toBeGreaterThan(20));
  await eventually(async () => expect((await ask('/teams/upload/work/5', Buffer.alloc(1 << 20))).status).toBe(503));
  await stop();
  expect(answers.filter(({ status }) => status === 200).length).toBeGreaterThan(20);
});

test('a queued handler that rejects gives a 500 under captureRejections', async () => {
  const queued = [];
  const listener = loopscope(async () => Promise.reject(new Error('failed')));
  EventEmitter.captureRejections = true;
  const server = createServer((incoming, response) => {
    const result = listener(incoming, response);
    queued.push(inspect(result).includes('<pending>'));
    return result;
  });
  EventEmitter.captureRejections = false;
  onTestFinished(() => server.close());
  for (const end = performance.now() + 100; performance.now() < end; );
  await request(server).get('/').expect(500);
  expect(queued).toEqual([true]);
});

test("Fastify's own options for register are accepted", async () => {
  const app = Fastify();
  await app.register(fastifyPlugin, { prefix: '/api', logLevel: 'warn', logSerializers: {} });
  app.get('/', () => 'hello');
  for (const end = performance.now() + 100; performance.now() < end; );
  expect((await app.inject('/')).body).toBe('hello');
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
  expect(pathTable([[pattern, true]])(url) ?? false).toBe(exempt);
});

test.each([
  ['/v2/users/42/report?key=1', '/v2/users/:id/report'],
  ['/orders/0b9c6f0e-51f2-4c9b-9d4e-7a1c2f3b4d5e', '/orders/:id'],
])('the cost of %s is kept under %s', (url, route) => expect(withoutIds(url)).toBe(route));

test.each([
  { maxDelayMs: '50' },
  { maxDelayMs: 0 },
  { retryAfterSeconds: '1\r\nX: y' },
  { exempt: '/health' },
  { maxDelay: 5 },
  { route: '/a' },
  { maxWaitMs: 10 },
  { priority: ['/a'] },
  { priority: { '/a': 'high' } },
  { priority: { a: 1 } },
  { reject: 429 },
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
