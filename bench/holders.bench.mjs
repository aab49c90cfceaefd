// Ten programs that will not exit: the lines that `run` names, beside those of why-is-node-running. Needs PostgreSQL and Redis.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../test/ports.mjs';
import { printTable, root } from './support.mjs';

const cwd = join(root, 'test/monitor/pending/fixtures');
const DEBIAN = '/usr/lib/postgresql';
const bin = existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).at(-1), 'bin') : '';
const data = mkdtempSync(join(tmpdir(), 'loopscope-holders-'));
const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};
if (user.uid) chownSync(data, user.uid, user.gid);
const postgres = (program, ...args) =>
  execFileSync(join(bin, program), ['-D', data, ...args], { ...user, cwd: data, stdio: 'ignore' });
const env = { ...process.env, NO_COLOR: '1', POSTGRES_PORT: await freePort(), REDIS_PORT: await freePort() };

/** The lines of `name` that a tool prints once the program is ready and has been sent `signal`. */
async function linesNamed(name, args, signal) {
  const child = spawn(process.execPath, [...args, name], { cwd, env });
  const report = text(child.stderr);
  await once(child.stdout, 'data');
  await sleep(1000);
  child.kill(signal);
  const printed = await report;
  const said = printed.slice(Math.max(0, printed.indexOf('held open by')));
  const lines = [...said.matchAll(new RegExp(`${name}:(\\d+)`, 'g'))].map(([, line]) => Number(line));
  return { lines: [...new Set(lines)], length: said.trim().split('\n').length };
}

postgres('initdb', '--no-sync', '--auth=trust', '--username=postgres');
postgres('pg_ctl', 'start', '-o', `-p ${env.POSTGRES_PORT} -h 127.0.0.1 -k '' -F`);
const redis = spawn('redis-server', ['--port', env.REDIS_PORT, '--bind', '127.0.0.1', '--save', ''], { cwd: data });
try {
  const rows = [];
  for (const name of readdirSync(cwd)) {
    const right =
      readFileSync(join(cwd, name), 'utf8')
        .split('\n')
        .findIndex((line) => line.includes('// HOLDS')) + 1;
    const ours = await linesNamed(name, [join(root, 'dist/cli.cjs'), 'run'], 'SIGINT');
    const peer = await linesNamed(name, ['--import', join(root, 'bench/attach/why-is-node-running.mjs')], 'SIGUSR2');
    rows.push({
      Program: name,
      'Right line': right,
      loopscope: ours.lines.join(', ') || 'none',
      'why-is-node-running': peer.lines.join(', ') || 'none',
      'Lines printed': `${ours.length} and ${peer.length}`,
    });
  }
  printTable("The program's own lines that each tool names", rows);
} finally {
  redis.kill();
  postgres('pg_ctl', 'stop', '-m', 'immediate');
  rmSync(data, { recursive: true, force: true });
}
