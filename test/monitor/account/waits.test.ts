import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { marked, until } from '../support.ts';
import { fixture, largest, routesIn, serve } from './support.ts';

const script = fixture('waits.cjs');

/** Answers after the number of milliseconds in the path. */
async function startUpstream() {
  const server = createServer(({ url }, response) => setTimeout(() => response.end(), Number(url.slice(1))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

test('a wait is named by its line and by what ended it, along the critical path', async () => {
  const peer = await startUpstream();
  const { get, end } = await serve([script], { env: { UPSTREAM: `http://${peer}` } });
  const expected = {
    '/timer': { at: marked(script, 'TIMER'), on: 'timer', call: 'sleep', times: 1 },
    '/returned': { at: marked(script, 'RETURNED'), on: 'timer' },
    '/slowest': { at: marked(script, 'SLOWEST'), on: 'socket', peer },
    '/forgotten': { at: marked(script, 'AWAITED'), on: 'timer' },
    '/callback': { at: marked(script, 'CALLBACK'), on: 'socket', peer },
    '/child': { at: marked(script, 'CHILD'), on: 'child' },
    '/worker': { at: marked(script, 'WORKER'), on: 'worker' },
    '/hash': { at: marked(script, 'HASH'), on: 'pool' },
    '/graphql': { at: marked(script, 'LABELLED'), on: 'timer' },
  };
  for (const path of Object.keys(expected)) await get(path);
  await Promise.all([get('/woken'), get('/ring')]);
  const routes = await end();
  expect(largest(routes['GET /woken'], 'waiting')).toMatchObject({ at: marked(script, 'WOKEN'), on: null });
  for (const [path, part] of Object.entries(expected)) {
    const route = routes[`GET ${path}`];
    expect.soft(largest(route, 'waiting'), path).toMatchObject(part);
    expect.soft(route.slow.reduce((ms, part) => ms + part.ms, 0) / route.slowMs, path).toBeCloseTo(1, 1);
    expect.soft(route.count, path).toBe(1);
  }
  expect(largest(routes['query Orders'], 'waiting')).toMatchObject({ at: marked(script, 'LABELLED') });
});

test("a slow client is not the server's fault, and an event stream is in no percentile", async () => {
  const { open, get, end } = await serve([script]);
  const upload = open('/upload', { method: 'POST', headers: { expect: '100-continue' } });
  await once(upload, 'continue');
  await sleep(400);
  await once((await once(upload.end('body'), 'response'))[0].resume(), 'end');
  const [download] = await once(open('/download').end(), 'response');
  await sleep(600);
  await once(download.resume(), 'end');
  await get('/events');
  const routes = await end();
  expect(largest(routes['POST /upload'], 'waiting').on).toBe('client');
  expect(largest(routes['GET /download'], 'waiting').on).toBe('client');
  expect(routes['GET /events']).toMatchObject({ count: 0, streams: 1 });
});

test('a request whose client gives up is counted until then', async () => {
  const { open, file, end } = await serve([script]);
  const upload = open('/timer', { headers: { expect: '100-continue' } }).on('error', () => {});
  await once(upload, 'continue');
  upload.destroy();
  await until(() => routesIn(file)['GET /timer']);
  expect((await end())['GET /timer'].count).toBe(1);
});

test.for(['open', 'new'])(
  'the time before Node reads a request on %s connections is charged to the route that held the loop',
  async (kind) => {
    const { get, output, end } = await serve([script]);
    if (kind === 'open') await Promise.all(Array.from({ length: 9 }, () => get('/timer')));
    const render = get('/render');
    await until(() => output.stdout.includes('rendering'));
    await Promise.all([render, ...Array.from({ length: 8 }, () => get('/ping'))]);
    const routes = await end();
    const [queued] = routes['GET /ping'].slow;
    expect(queued).toMatchObject({ kind: 'queued', behind: 'GET /render', at: marked(script, 'RENDER') });
    expect(queued.estimatedMs).toBeGreaterThan(queued.ms * 0.9);
    expect(routes['GET /ping'].p99Ms).toBeGreaterThan(300);
    expect(routes['GET /ping'].advice[0]).toContain('GET /render');
    expect(routes['GET /ping'].slowest[0].loop).toContainEqual(expect.objectContaining({ by: 'GET /render' }));
    expect(routes['GET /render'].slow[0]).toMatchObject({ kind: 'running', at: marked(script, 'RENDER') });
  },
);

test.skipIf(process.platform !== 'linux')(
  "connections that wait in the kernel's queue have that wait counted",
  async () => {
    const { get, file, end } = await serve([script]);
    await get('/ping');
    await until(() => routesIn(file)['GET /ping']);
    const sentAt = performance.now();
    await Promise.all(Array.from({ length: 60 }, () => get('/short')));
    const longestMs = performance.now() - sentAt;
    const { p99Ms } = (await end())['GET /short'];
    expect(p99Ms).toBeGreaterThan(400);
    expect(p99Ms).toBeLessThan(longestMs * 1.1);
  },
);

test('with only a recording set, register accounts for a sample of requests', async () => {
  const { get, end } = await serve([script], { register: true });
  for (let count = 0; count < 5; count++) await get('/timer');
  const route = (await end())['GET /timer'];
  expect(route.sampled).toBe(true);
  expect(largest(route, 'waiting')).toMatchObject({ at: marked(script, 'TIMER'), on: 'timer' });
});
