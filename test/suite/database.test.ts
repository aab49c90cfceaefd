import { expect, test } from 'vitest';
import { initdb, redisServer, startPostgres, startRedis } from '../databases.ts';
import { project } from './support.ts';

test.skipIf(!initdb || !redisServer)(
  'a stale cache entry on PostgreSQL and Redis is found, told and replayed',
  async () => {
    const env = { POSTGRES_PORT: await startPostgres(), REDIS_PORT: await startRedis() };
    const { run } = project('stale-cache');
    const command = [process.execPath, 'users.cjs'];
    const flags = Object.values(env).map((port) => `--allow-connections=127.0.0.1:${port}`);

    const [race] = (await run(flags, command, env)).tests;
    expect(race.story).toContain(
      '`cache.set` at app.cjs:11 (GET /users/:id) landed after `cache.del` at app.cjs:17 (PUT /users/:id).',
    );
    const { tests } = await run([...flags, '--replay', race.replay], command, env);
    expect(tests).toMatchObject([{ outcome: 'race', reason: race.reason }]);
  },
);
