import { connect } from 'node:http2';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { marked } from '../support.ts';
import { fixture, largest, serve } from './support.ts';

const script = fixture('frameworks.cjs');

function overHttp2(port) {
  const session = connect(`http://127.0.0.1:${port}`).on('error', () => {});
  onTestFinished(() => session.destroy());
  return (path, headers = {}) => text(session.request({ ':path': path, ...headers }));
}

test.for([
  ['express', 'h1'],
  ['fastify', 'h1'],
  ['koa', 'h1'],
  ['hono', 'h1'],
  ['fastify', 'h2'],
  ['koa', 'h2'],
  ['hono', 'h2'],
  ['streams', 'h2'],
])('%s over %s has its route and its wait, with no adapter', async ([framework, protocol]) => {
  const server = await serve([script, framework, protocol]);
  const get = protocol === 'h2' ? overHttp2(server.port) : server.get;
  expect(await Promise.all([get('/orders/1'), get('/orders/2?token=secret')])).toEqual(['an order', 'an order']);
  const route = (await server.end(get))['GET /orders/:id'];
  expect(route.count).toBe(2);
  expect(route.p50Ms).toBeGreaterThan(190);
  expect(largest(route, 'waiting')).toMatchObject({ at: marked(script, 'WAIT'), on: 'timer' });
});

test('a gRPC method is a route', async () => {
  const server = await serve([script, 'streams', 'h2']);
  const get = overHttp2(server.port);
  await get('/shop.Orders/Find', { 'content-type': 'application/grpc+proto' });
  await get('/shop.Orders/ada');
  const routes = Object.keys(await server.end(get));
  expect(routes).toEqual(expect.arrayContaining(['GET /shop.Orders/Find', 'GET /:id/:id']));
});
