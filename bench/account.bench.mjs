// What following callbacks and accounting for requests cost, beside bare Node and OpenTelemetry's automatic
// instrumentation, and each tool's p99 beside a client's. Needs a PostgreSQL and a Redis that it may use:
//   DATABASE_URL=postgres://… REDIS_URL=redis://… npm run bench -- account
// SETS, SECONDS, MODES (a pattern) and PART (`run`, `production` or `p99`) narrow it.
import { execFile, execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { Agent, get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { connectLoad } from './account/load.mjs';
import { median, printTable, root } from './support.mjs';

const { DATABASE_URL, REDIS_URL, SETS = 3, SECONDS = 10, MODES = '', PART = '' } = process.env;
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
const BARE = { name: 'bare Node', args: [] };
const RUN = { name: 'run', args: [cli, 'run', '--json', join(scratch, 'run.ndjson'), '--', process.execPath] };
const PEER = { name: 'OpenTelemetry', args: ['--require', join(here, 'opentelemetry.cjs')] };
const IN_PRODUCTION = [
  { name: 'another bare Node', args: [] },
  { name: 'register', args: register },
  { name: 'register, with the sampled account', args: register, env: { LOOPSCOPE_PORT: '0' } },
  { name: 'register, following after stalls', args: register, stalls: true },
];
/** Without these, two bare servers differ by up to a tenth, by chance in how V8 sizes and fills its heap. */
const STEADY_V8 = ['--no-allocation-site-pretenuring', '--min-semi-space-size=16', '--random-seed=1'];
const WARM_UP_SECONDS = 3;
const STALL_EVERY_MS = 10_000;

async function start({ args, env }) {
  const child = spawn(process.execPath, [...args, ...STEADY_V8, join(here, 'service.cjs')], {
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

/**
 * The servers take short turns under load, so that a change in the machine's speed meets them alike. The result is each
 * one's throughput and CPU time beside a bare server's.
 */
async function takeTurns(modes, turnMs) {
  const servers = await Promise.all([BARE, ...modes].map(start));
  const loads = await Promise.all(servers.map(({ port }) => connectLoad(port, '/orders/7')));
  const cpuUsOf = async ({ ask }) => Object.values(JSON.parse(await ask('/usage'))).reduce((sum, us) => sum + us);
  const stalling = servers.filter((_, index) => modes[index - 1]?.stalls);
  async function alternate(seconds) {
    const totals = loads.map(() => ({ count: 0, ms: 0 }));
    for (let round = 0, stallAt = 0; round < (seconds * 1000) / turnMs; round++) {
      for (const [index, load] of loads.entries()) {
        const { count, ms } = await load(turnMs);
        totals[index].count += count;
        totals[index].ms += ms;
      }
      if (performance.now() < stallAt) continue;
      stallAt = performance.now() + STALL_EVERY_MS;
      for (const { ask } of stalling) await ask('/stall');
    }
    return totals;
  }
  await alternate(WARM_UP_SECONDS);
  const before = await Promise.all(servers.map(cpuUsOf));
  const totals = await alternate(SECONDS);
  const after = await Promise.all(servers.map(cpuUsOf));
  for (const server of servers) await server.stop();
  const [bare, ...others] = totals.map(({ count, ms }, index) => ({
    perSecond: (count / ms) * 1000,
    cpuUs: (after[index] - before[index]) / count,
  }));
  return others.map(({ perSecond, cpuUs }) => ({
    bare,
    ratio: perSecond / bare.perSecond,
    addedUs: cpuUs - bare.cpuUs,
  }));
}

/** Two processes of one kind differ by a percent or two, so each set starts new ones. */
async function rowsOf(modes, turnMs) {
  const sets = [];
  while (sets.length < SETS) sets.push(await takeTurns(modes, turnMs));
  return modes.map(({ name }, index) => {
    const results = sets.map((set) => set[index]);
    return {
      mode: name,
      'of bare': median(results.map(({ ratio }) => ratio)),
      each: results.map(({ ratio }) => ratio.toFixed(3)).join(' '),
      'added CPU µs/request': median(results.map(({ addedUs }) => addedUs)),
      'bare CPU µs/request': median(results.map(({ bare }) => bare.cpuUs)),
      'bare requests/s': median(results.map(({ bare }) => bare.perSecond)),
    };
  });
}

const isWanted = ({ name }) => name.match(MODES);

async function runCost() {
  printTable('Accounting for every request', await rowsOf([RUN, PEER].filter(isWanted), 250));
}

/** Each has only a bare server beside it, as a server that is mostly idle follows every request. */
async function productionCost() {
  const rows = [];
  for (const mode of IN_PRODUCTION.filter(isWanted)) rows.push(...(await rowsOf([mode], 100)));
  printTable('In production', rows);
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
  const ours = await start({ args: [cli, 'run', '--json', recording, '--', process.execPath] });
  const seenWithOurs = await healthChecks(ours);
  await ours.stop();
  const { routes } = JSON.parse((await run(process.execPath, [cli, 'report', '--json', recording])).stdout);
  const peer = await start(PEER);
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

for (const [name, part] of Object.entries({ run: runCost, production: productionCost, p99: clocks }))
  if (name.match(PART)) await part();
process.exit();
