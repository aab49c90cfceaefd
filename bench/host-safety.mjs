// What the monitor does to a host over time: node bench/host-safety.mjs (stall | pauses | service) [SECONDS]
import { execFile, execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { printTable, root } from './support.mjs';

const [part, seconds = part === 'pauses' ? '70' : '600'] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'loopscope-bench-'));
const recording = join(folder, 'recording.ndjson');
const env = { ...process.env, LOOPSCOPE_JSON: recording };
const SETUPS = { bare: [], register: ['--require', join(root, 'dist/register.cjs')] };
const host = (name) => join(root, 'bench/monitor', name);

async function figures(...args) {
  const run = (flags) => promisify(execFile)(process.execPath, [...flags, ...args], { env });
  const [bare, register] = await Promise.all([run(SETUPS.bare), run(SETUPS.register)]);
  return { bare: Number(bare.stdout), register: Number(register.stdout) };
}

async function stall() {
  const row = async (Stacks) => ({ Stacks, ...(await figures(host('recursive-stall.cjs'), seconds, Stacks)) });
  printTable(`Peak memory in MB during a stall of ${seconds} s`, await Promise.all(['recursive', 'plain'].map(row)));
}

async function pauses() {
  printTable('Longest pause in ms after start-up', [await figures(host('large-app.cjs'), seconds)]);
}

async function serve([Setup, execArgv]) {
  const start = (role, execArgv) =>
    fork(host('booking-service.cjs'), [join(folder, `${Setup}.db`), role], { execArgv, env, stdio: 'ignore' });
  const server = start('server', execArgv);
  const [{ port }] = await once(server, 'message');
  const rival = start('rival', []);
  const counts = { Requests: 0, Errors: 0 };
  const ask = async (path, init) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, init).catch(() => null);
    await response?.arrayBuffer();
    counts.Requests++;
    counts.Errors += Number(!response?.ok);
  };
  for (let seat = 1, end = Date.now() + seconds * 1000; Date.now() < end; seat++) {
    const body = JSON.stringify({ seat, ticket: { scan: { image: { bytes: `${seat}`.repeat(50_000) } } } });
    await ask('/bookings', { method: 'POST', body, headers: { 'content-type': 'application/json' } });
    if (seat % 200 === 0) await ask('/occupancy');
    await sleep(100);
  }
  server.send('memory');
  const [{ peakMb }] = await once(server, 'message');
  for (const child of [server, rival]) child.disconnect();
  await once(server, 'exit');
  return { Setup, ...counts, 'Peak memory, MB': peakMb };
}

async function service() {
  printTable(
    `A server that logs and shares SQLite, for ${seconds} s`,
    await Promise.all(Object.entries(SETUPS).map(serve)),
  );
  const lines = readFileSync(host('booking-service.cjs'), 'utf8').split('\n');
  console.log(`\nThe planted stall is on line ${lines.findIndex((line) => line.includes('PLANTED')) + 1}.\n`);
  execFileSync(process.execPath, [join(root, 'dist/cli.cjs'), 'report', recording], { stdio: 'inherit' });
}

try {
  await { stall, pauses, service }[part]();
} finally {
  rmSync(folder, { recursive: true });
}
