import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { freePort } from './ports.mjs';
import { findProgram, scratchDir, start } from './support.ts';

const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
export const initdb = findProgram('initdb', versions);
export const redisServer = findProgram('redis-server');

/** Starts a database of the test's own, with the user `postgres`, and returns its port. PostgreSQL will not run as root. */
export async function startPostgres() {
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

/** Starts a Redis of the test's own, and returns its port. */
export async function startRedis() {
  const port = await freePort();
  const { output } = start(redisServer, ['--port', String(port), '--bind', '127.0.0.1', '--save', ''], {
    cwd: scratchDir(),
  });
  await vi.waitUntil(() => output.stdout.includes('Ready to accept'), { timeout: 60_000 });
  return port;
}
