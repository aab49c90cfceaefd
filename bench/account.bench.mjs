// What following callbacks and accounting for requests cost, beside bare Node and OpenTelemetry's automatic
// instrumentation, and each tool's p99 beside a client's. Needs wrk, and a PostgreSQL and a Redis that it may use:
//   DATABASE_URL=postgres://… REDIS_URL=redis://… npm run bench -- account
// ROUNDS, SECONDS, MODES (a pattern) and PART (`cost`, `sampled` or `p99`) narrow it.
import { execFile, execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { median, printTable, root } from './support.mjs';

const { DATABASE_URL, REDIS_URL, ROUNDS = 20, SECONDS = 1, MODES = '', PART = '' } = process.env;
if (!DATABASE_URL || !REDIS_URL) {
  console.log('Skipped: set DATABASE_URL and REDIS_URL to measure the account of requests.');
  process.exit();
}
const here = join(import.meta.dirname, 'account');
if (!existsSync(join(here, 'node_modules'))) execSync('npm install --no-package-lock --ignore-scripts', { cwd: here });
const scratch = mkdtempSync(join(tmpdir(), 'loopscope-bench-'));
const children = [];
process.on('exit', () => {
  for (const child of children) child.kill();
  rmSync(scratch, { recursive: true, force: true });
});

const run = promisify(execFile);
const cli = join(root, 'dist/cli.cjs');
const register = ['--require', join(root, 'dist/register.cjs')];
const MODE_LIST = [
  { name: 'bare Node', args: [] },
  { name: 'register', args: register },
  { name: 'register, following', args: register, follows: true },
  { name: 'run', args: [cli, 'run', '--json', join(scratch, 'run.ndjson')] },
  { name: 'OpenTelemetry', args: ['--require', join(here, 'opentelemetry.cjs')] },
];

async function start({ args, env }) {
  const child = spawn(process.execPath, [...args, join(here, 'service.cjs')], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  children.push(child);
  const port = Number(await once(child.stdout, 'data'));
  const agent = new Agent({ keepAlive: true });
  const ask = (path) =>
    new Promise((resolve, reject) =>
      get({ agent, host: '127.0.0.1', port, path }, (r) => resolve(text(r))).on('error', reject),
    );
  return { port, ask, stop: () => Promise.all([once(child, 'exit'), ask('/quit')]) };
}

async function saturate({ port, ask }, seconds) {
  const cpuUs = async () => Object.values(JSON.parse(await ask('/usage'))).reduce((sum, us) => sum + us);
  const before = await cpuUs();
  const { stdout } = await run('wrk', ['-t1', '-c32', `-d${seconds}s`, `http://127.0.0.1:${port}/orders/7`]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
  const count = Number(/(\d+) requests in/.exec(stdout)[1]);
  return { perSecond: Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)[1]), cpuUs: ((await cpuUs()) - before) / count };
}

/** All the servers stay up, and take turns under load, so that a change in the machine's speed meets them alike. */
async function cost() {
  const modes = MODE_LIST.filter(({ name }, index) => index === 0 || name.match(MODES));
  const servers = [];
  for (const mode of modes) {
    servers.push({ ...mode, ...(await start(mode)), rounds: [] });
    await saturate(servers.at(-1), 3);
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const server of round % 2 ? servers.toReversed() : servers) {
      if (server.follows && round % 4 === 0) await server.ask('/stall').then(() => sleep(300));
      server.rounds.push(await saturate(server, SECONDS));
    }
  }
  const [bare] = servers;
  const rows = servers.map(({ name, rounds }) => {
    const ratios = rounds.map(({ perSecond }, round) => perSecond / bare.rounds[round].perSecond).sort((a, b) => a - b);
    return {
      mode: name,
      'requests/s': median(rounds.map(({ perSecond }) => perSecond)),
      'of bare': median(ratios),
      quartiles: [0.25, 0.75].map((share) => ratios[Math.floor(ratios.length * share)].toFixed(2)).join(' to '),
      'CPU µs/request': median(rounds.map(({ cpuUs }) => cpuUs)),
      'added µs': median(rounds.map(({ cpuUs }, round) => cpuUs - bare.rounds[round].cpuUs)),
    };
  });
  printTable(`Throughput, over ${ROUNDS} rounds of ${SECONDS} s`, rows);
  for (const server of servers) await server.stop();
}

/** One second in twenty is sampled, so this needs a steady load. Both servers run at once, and share the cores. */
async function sampledCost() {
  const modes = [MODE_LIST[0], { name: 'register, with a port', args: register, env: { LOOPSCOPE_PORT: '0' } }];
  const servers = await Promise.all(modes.map(start));
  await Promise.all(servers.map((server) => saturate(server, 8)));
  const results = await Promise.all(servers.map((server) => saturate(server, 40)));
  const rows = results.map(({ perSecond, cpuUs }, index) => ({
    mode: modes[index].name,
    'requests/s': perSecond,
    'of bare': perSecond / results[0].perSecond,
    'CPU µs/request': cpuUs,
  }));
  printTable('The sampled account, over 40 s', rows);
  for (const server of servers) await server.stop();
}

const p99 = (values) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * 0.99) - 1];

/** A health check, 80 times a second, beside a route that holds the loop for 120 ms twice a second. */
async function healthChecks({ ask }) {
  await Promise.all(Array.from({ length: 30 }, () => ask('/orders/1')));
  const renders = setInterval(() => ask('/render'), 503);
  const times = [];
  for (let count = 0; count < 600; count++) {
    const sentAt = performance.now();
    times.push(ask('/health').then(() => performance.now() - sentAt));
    await sleep(12);
  }
  clearInterval(renders);
  return Promise.all(times);
}

async function clocks() {
  const recording = join(scratch, 'health.ndjson');
  const ours = await start({ args: [cli, 'run', '--json', recording] });
  const seenWithOurs = await healthChecks(ours);
  await ours.stop();
  const { routes } = JSON.parse((await run(process.execPath, [cli, 'report', '--json', recording])).stdout);
  const peer = await start(MODE_LIST.at(-1));
  const seenWithPeer = await healthChecks(peer);
  await sleep(500);
  const spans = JSON.parse(await peer.ask('/spans'));
  await peer.stop();
  const { p99Ms, count } = routes.find(({ route }) => route === 'GET /health');
  printTable('The p99 of a health check beside a route that blocks', [
    { tool: 'loopscope run', requests: count, "the tool's ms": p99Ms, "the client's ms": p99(seenWithOurs) },
    {
      tool: 'OpenTelemetry',
      requests: spans.length,
      "the tool's ms": p99(spans),
      "the client's ms": p99(seenWithPeer),
    },
  ]);
}

for (const [name, part] of Object.entries({ cost, sampled: sampledCost, p99: clocks }))
  if (name.match(PART)) await part();
process.exit();
