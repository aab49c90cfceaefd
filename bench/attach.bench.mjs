// Attaches again and again to a loaded Express server, and times the answer for a stuck process. Linux only.
// ATTACHES and LARGE_ATTACHES set how often. Every target takes a free debug port, never 9229.
import { execFile, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { median, printTable, root } from './support.mjs';

const CLIENTS = 8;
const PAUSE_BETWEEN_REQUESTS_MS = Number(process.env.PAUSE_MS ?? 10);
const attach = (pid, seconds) =>
  promisify(execFile)(process.execPath, [join(root, 'dist/cli.cjs'), 'attach', '-y', '--duration', seconds, `${pid}`], {
    timeout: 60_000,
  });

function listeningSockets(pid) {
  const rows = readFileSync('/proc/net/tcp', 'utf8').split('\n');
  const listening = rows.map((row) => row.trim().split(/\s+/)).filter((fields) => fields[3] === '0A');
  const linkOf = (fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return '';
    }
  };
  const own = readdirSync(`/proc/${pid}/fd`).map(linkOf);
  return listening.filter((fields) => own.includes(`socket:[${fields[9]}]`)).length;
}

async function underLoad(size, attaches) {
  const server = fork(join(root, 'bench/attach/server.cjs'), [size], {
    execArgv: ['--inspect-port=0'],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const [port] = await once(server, 'message');
  const ask = async () => (server.send('?'), (await once(server, 'message'))[0]);
  const agent = new Agent({ keepAlive: true });
  const counts = { requests: 0, failed: 0, refused: 0, open: 0 };
  let isDone = false;
  const clients = Array.from({ length: CLIENTS }, async () => {
    while (!isDone) {
      const id = String(++counts.requests);
      const answer = await once(get({ host: '127.0.0.1', port, path: `/users/${id}`, agent }), 'response')
        .then(([response]) => text(response))
        .catch((error) => console.error(error.message));
      if (answer !== JSON.stringify({ id })) counts.failed++;
      await sleep(PAUSE_BETWEEN_REQUESTS_MS);
    }
  });
  await sleep(1500);
  await ask();
  await sleep(1000);
  const before = await ask();
  const pauses = [];
  let after = before;
  while (pauses.length < attaches) {
    await attach(server.pid, '0.1').catch((error) => (counts.refused++, console.error(error.message)));
    if (!server.connected) throw new Error(`The server ended: ${server.signalCode ?? server.exitCode}`);
    if (listeningSockets(server.pid) !== 1) counts.open++;
    after = await ask();
    pauses.push(after.longestMs);
  }
  isDone = true;
  await Promise.all(clients);
  agent.destroy();
  server.kill();
  return {
    Application: `${size}: ${before.modules} modules, ${Math.round(before.heapUsed / 2 ** 20)} MB heap`,
    Attaches: attaches,
    'Failed attaches': counts.refused,
    Requests: `${counts.requests}`,
    'Failed requests': counts.failed,
    'Ports left open': counts.open,
    'Longest pause before, ms': before.longestMs,
    'Median pause, ms': median(pauses),
    'Longest pause, ms': Math.max(...pauses),
    'Memory growth, MB': (after.rss - before.rss) / 2 ** 20,
  };
}

const STUCK = {
  'Endless loop': 'for (;;);',
  'Regular expression': "/^(a+)+$/.test(`${'a'.repeat(60)}!`);",
  'Promise chain': '(async function spin() { for (;;) await null; })();',
  'Tick chain': '(function again() { process.nextTick(again); })();',
  'Waiting to read': 'require("fs").readSync(0, Buffer.alloc(1));',
};

async function timeToAnswer([state, code]) {
  const target = spawn(process.execPath, ['--inspect-port=0', '-e', `setTimeout(() => { ${code} })`]);
  try {
    await sleep(400);
    const startedAt = performance.now();
    await attach(target.pid, '10');
    return { State: state, 'Answer, s': (performance.now() - startedAt) / 1000 };
  } finally {
    target.kill('SIGKILL');
  }
}

const sizes = { small: Number(process.env.ATTACHES ?? 200), large: Number(process.env.LARGE_ATTACHES ?? 10) };
const rows = [];
for (const [size, attaches] of Object.entries(sizes)) if (attaches > 0) rows.push(await underLoad(size, attaches));
if (rows.length > 0) printTable('Attaching to a loaded Express server', rows);
if (process.env.STUCK !== '0') {
  const times = [];
  for (const entry of Object.entries(STUCK)) times.push(await timeToAnswer(entry));
  printTable('From starting attach to its end, for a stuck process', times);
}
