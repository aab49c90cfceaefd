import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { initdb, redisServer, startPostgres, startRedis } from '../../databases.ts';
import { marked, until } from '../support.ts';
import { fixture, largest, serve } from './support.ts';

test.skipIf(!initdb || !redisServer)(
  'waits for PostgreSQL and Redis are named by their lines, each with its advice',
  async () => {
    const script = fixture('databases.cjs');
    const env = { POSTGRES_PORT: await startPostgres(), REDIS_PORT: await startRedis() };
    const { get, output, file, end } = await serve([script], { env });
    for (const path of ['/query', '/callback', '/feed', '/row']) await get(path);
    for (const [index, path] of ['/balance', '/total'].entries()) {
      const statement = get('/statement');
      await until(() => output.stdout.split('holding').length > index + 1);
      await Promise.all([statement, get(path)]);
    }
    await Promise.all([get('/shared'), get('/shared'), get('/shared')]);
    const routes = await end();
    // Requests that share one query do not wait for a connection.
    expect(largest(routes['GET /shared'], 'waiting').contendedMs).toBe(0);
    const peer = `127.0.0.1:${env.POSTGRES_PORT}`;
    const expected = [
      ['/query', 'QUERY', { call: 'pool.query', times: 1 }, /waiting for 127/],
      ['/callback', 'CALLBACK', {}, /waiting for 127/],
      ['/feed', 'LOOP', { times: expect.closeTo(30, -1) }, /one query or batch/],
      ['/row', 'FIRST', {}, /Promise\.all/],
      ['/balance', 'CONNECT', { call: 'single.connect' }, /pool larger/],
      ['/total', 'QUEUED', {}, /pool larger/],
    ];
    for (const [path, marker, more, advice] of expected) {
      const route = routes[`GET ${path}`];
      expect
        .soft(largest(route, 'waiting'), path)
        .toMatchObject({ at: marked(script, marker), on: 'socket', peer, ...more });
      expect.soft(route.advice.join(), path).toMatch(advice);
    }
    expect(routes['GET /row'].slow).toContainEqual(
      expect.objectContaining({
        at: expect.objectContaining(marked(script, 'SECOND')),
        peer: `127.0.0.1:${env.REDIS_PORT}`,
      }),
    );
    const accounts = readFileSync(file, 'utf8').match(/^\{"type":"routes".*/gm);
    expect(accounts.join()).not.toMatch(/pg_sleep|private argument|nothing/);
  },
);
