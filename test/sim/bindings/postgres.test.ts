import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../../bench/ports.mjs';
import { findProgram, scratchDir } from '../../support.ts';
import { report } from './support.ts';

const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
const initdb = findProgram('initdb', versions);

/** Starts a database of the test's own. PostgreSQL will not run as root. */
async function startPostgres() {
  const [dir, port] = [scratchDir(), await freePort()];
  const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};
  if (user.uid) chownSync(dir, user.uid, user.gid);
  const run = (program, ...args) =>
    execFileSync(join(dirname(initdb), program), ['-D', dir, ...args], { ...user, cwd: dir, stdio: 'ignore' });
  run('initdb', '--no-sync', '--auth=trust', '--username=postgres');
  run('pg_ctl', 'start', '-o', `-p ${port} -h 127.0.0.1 -k '' -F`);
  onTestFinished(() => void run('pg_ctl', 'stop', '-m', 'immediate'));
  return port;
}

test.skipIf(!initdb)('a lost update through pg is found against a real PostgreSQL', async () => {
  const { refused, slow, race, runs } = await report('postgres', [String(await startPostgres())]);
  expect(refused).toBe('LOOPSCOPE_REFUSED');
  expect(slow).toEqual(['answered', 24]);
  // On a machine so slow that the first deposit takes 40 ms, the ordinary schedule loses the update too.
  expect(race.cause ?? race.message).toContain('an update was lost');
  if (race.code === 'LOOPSCOPE_RACE') expect(race.message).toContain('best-effort');
  expect(runs).toBe(15);
});
