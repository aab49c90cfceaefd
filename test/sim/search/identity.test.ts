import { join } from 'node:path';
import { expect, test } from 'vitest';
import { initdb, redisServer, startPostgres, startRedis } from '../../databases.ts';
import { marked } from '../../monitor/support.ts';
import { node } from '../../support.ts';

const fixture = join(import.meta.dirname, 'fixtures/queued-calls.cjs');

/** What the story says came late, with `HERE` in place of the line that the case marks. */
async function lateIn(name, port = 1) {
  const { stdout, stderr } = await node([fixture, String(port), name]);
  expect(stderr).toBe('');
  const { line } = marked(fixture, name);
  const [, late = stdout] = /^(.*) came after the setTimeout/m.exec(stdout) ?? [];
  return late.replace(new RegExp(`\\S+queued-calls\\.cjs:${line}$`), 'HERE');
}

test.skipIf(!initdb)('a query that waited is named by its own line, not by the one that freed the queue', async () => {
  const port = await startPostgres();
  for (const name of ['client', 'pool', 'released', 'awaited'])
    expect(await lateIn(name, port), name).toBe('The answer to `db.query` at HERE');
});

test.skipIf(!initdb)('with no promise to tell whose query it was, the story says only what it followed', async () => {
  expect(await lateIn('callbacks', await startPostgres())).toBe(
    'The answer to the request that followed `db.query` at HERE',
  );
});

test.skipIf(!redisServer)('a command that waited for its connection is named by its own line', async () => {
  expect(await lateIn('connecting', await startRedis())).toBe('The answer to `db.get` at HERE');
});

test("a library's later write is not said to be for the call before it", async () => {
  expect(await lateIn('buffered')).toMatch(/^The fs\.write at sonic-boom\S+ that followed `log\.write` at HERE$/);
});
