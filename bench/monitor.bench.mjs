// What watching costs, beside a bare server and @sentry/node-native: node bench/monitor.bench.mjs [http|express|logging|rest]
// SETS sets the number of sets, and ONLY keeps the setups whose names match it.
import { execSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import autocannon from 'autocannon';
import { median, printTable, root } from './support.mjs';

// Two processes of one program differ by a few percent for life, so each set starts new ones.
const SETS = Number(process.env.SETS ?? 7);
const ROUNDS = 12;
const REQUESTS = { http: 8000, express: 2000, logging: 2000 };
const peers = join(root, 'bench/peers');
if (!existsSync(join(peers, 'node_modules')))
  execSync('npm install --no-package-lock --no-audit --no-fund', { cwd: peers, stdio: 'inherit' });

const register = ['--require', join(root, 'dist/register.cjs')];
const ALL_SETUPS = {
  bare: { args: [] },
  'bare again, as a control': { args: [] },
  'loopscope/register': { args: register },
  'register, LOOPSCOPE_ROUTES': { args: register, env: { LOOPSCOPE_ROUTES: '1' } },
  'loopscope run': { args: [join(root, 'dist/cli.cjs'), 'run'] },
  '@sentry/node-native': { args: ['--import', pathToFileURL(join(peers, 'sentry.cjs')).href] },
};

const SETUPS = Object.fromEntries(
  Object.entries(ALL_SETUPS).filter(([name]) => name.match(`bare|${process.env.ONLY ?? ''}`)),
);

async function startHost([name, { args, env }], kind) {
  const options = { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'ignore'] };
  const child = spawn(process.execPath, [...args, join(root, 'bench/monitor/server.cjs'), kind], options);
  const url = `http://127.0.0.1:${Number(String((await once(child.stdout, 'data'))[0]))}`;
  const usage = async () => (await fetch(`${url}/usage`)).json();
  return { name, url, usage, stop: () => child.stdin.end() };
}

async function loadOnce({ url, usage }, amount) {
  const before = await usage();
  const start = performance.now();
  let end = start;
  const load = autocannon({ url: `${url}/orders/7`, connections: 10, pipelining: 5, amount, sampleInt: 20 });
  load.on('response', () => (end = performance.now()));
  const { errors, non2xx } = await load;
  if (errors + non2xx > 0) throw new Error(`${url} failed requests`);
  const after = await usage();
  return { perSecond: (amount / (end - start)) * 1000, cpuMs: after.cpuMs - before.cpuMs, rssMb: after.rssMb };
}

/** Short turns in a rotating order, each compared with the bare server's turn in the same round. */
async function runSet(kind) {
  const hosts = await Promise.all(Object.entries(SETUPS).map((setup) => startHost(setup, kind)));
  for (const host of hosts) await loadOnce(host, REQUESTS[kind] * 5);
  const turns = hosts.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (let turn = 0; turn < hosts.length; turn++) {
      const index = (round + turn) % hosts.length;
      turns[index].push(await loadOnce(hosts[index], REQUESTS[kind]));
    }
  }
  for (const host of hosts) host.stop();
  return turns.map((own) => own.map((turn, round) => ({ turn, bare: turns[0][round] })));
}

async function underLoad(kind) {
  const sets = [];
  while (sets.length < SETS) sets.push(await runSet(kind));
  const speed = ({ turn, bare }) => turn.perSecond / bare.perSecond;
  const rows = Object.keys(SETUPS).map((name, index) => {
    const overall = (figure) => median(sets.flatMap((set) => set[index].map(figure)));
    const bySet = sets.map((set) => median(set[index].map(speed)));
    return {
      Setup: name,
      'Requests/s': Math.round(overall(({ turn }) => turn.perSecond)),
      '× bare': overall(speed),
      'Range of sets': `${Math.min(...bySet).toFixed(2)} to ${Math.max(...bySet).toFixed(2)}`,
      'CPU × bare': overall(({ turn, bare }) => turn.cpuMs / bare.cpuMs),
      'More memory, MB': overall(({ turn, bare }) => turn.rssMb - bare.rssMb),
    };
  });
  printTable(`A ${kind} server under load`, rows);
}

async function atRest() {
  const setups = Object.entries(SETUPS);
  const times = setups.map(() => []);
  for (let round = 0; round < 9; round++) {
    for (const [index, [, { args, env }]] of setups.entries()) {
      const start = performance.now();
      spawnSync(process.execPath, [...args, join(root, 'bench/monitor/empty.cjs')], {
        env: { ...process.env, ...env },
      });
      times[index].push(performance.now() - start);
    }
  }
  const hosts = await Promise.all(setups.map((setup) => startHost(setup, 'http')));
  await sleep(12_000);
  const before = await Promise.all(hosts.map((host) => host.usage()));
  await sleep(10_000);
  const after = await Promise.all(hosts.map((host) => host.usage()));
  for (const host of hosts) host.stop();
  const rows = hosts.map(({ name }, index) => ({
    Setup: name,
    'More start-up and exit, ms': median(times[index]) - median(times[0]),
    'Idle, % of a core': (after[index].cpuMs - before[index].cpuMs) / 100,
    'Idle utilization': (after[index].active - before[index].active) / 10_000,
  }));
  printTable('At rest', rows);
}

for (const part of process.argv[2] ? [process.argv[2]] : ['http', 'express', 'logging', 'rest'])
  await (part === 'rest' ? atRest() : underLoad(part));
