// What watching costs, beside a bare server and @sentry/node-native: node bench/monitor.bench.mjs [http|express|rest]
import { execSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import autocannon from 'autocannon';
import { median, printTable, root } from './support.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 20);
const REQUESTS = { http: 15_000, express: 4000 };
const peers = join(root, 'bench/peers');
if (!existsSync(join(peers, 'node_modules')))
  execSync('npm install --no-package-lock --no-audit --no-fund', { cwd: peers, stdio: 'inherit' });

const register = ['--require', join(root, 'dist/register.cjs')];
const SETUPS = {
  bare: { args: [] },
  'loopscope/register': { args: register },
  'register, LOOPSCOPE_ROUTES': { args: register, env: { LOOPSCOPE_ROUTES: '1' } },
  'loopscope run': { args: [join(root, 'dist/cli.cjs'), 'run'] },
  '@sentry/node-native': { args: ['--import', pathToFileURL(join(peers, 'sentry.cjs')).href] },
};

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
async function underLoad(kind) {
  const hosts = await Promise.all(Object.entries(SETUPS).map((setup) => startHost(setup, kind)));
  for (const host of hosts) await loadOnce(host, REQUESTS[kind] * 3);
  const turns = hosts.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (let turn = 0; turn < hosts.length; turn++) {
      const index = (round + turn) % hosts.length;
      turns[index].push(await loadOnce(hosts[index], REQUESTS[kind]));
    }
  }
  for (const host of hosts) host.stop();
  const versusBare = (own, compare) => own.map((turn, round) => compare(turn, turns[0][round])).sort((a, b) => a - b);
  const rows = turns.map((own, index) => {
    const ratios = versusBare(own, (turn, bare) => turn.perSecond / bare.perSecond);
    return {
      Setup: hosts[index].name,
      'Requests/s': Math.round(median(own.map(({ perSecond }) => perSecond))),
      '× bare': median(ratios),
      'Middle half': [0.25, 0.75].map((share) => ratios[Math.floor(ROUNDS * share)].toFixed(2)).join(' to '),
      'CPU × bare': median(versusBare(own, (turn, bare) => turn.cpuMs / bare.cpuMs)),
      'More memory, MB': median(versusBare(own, (turn, bare) => turn.rssMb - bare.rssMb)),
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
  }));
  printTable('At rest', rows);
}

for (const part of process.argv[2] ? [process.argv[2]] : ['http', 'express', 'rest'])
  await (part === 'rest' ? atRest() : underLoad(part));
