// Load shedding beside a bare server and @fastify/under-pressure, on mixes of routes drawn from a seed.
// [SEED=1] [ONLY=pattern] node bench/shedding.bench.mjs [light] [overload] [slow] [overhead]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { closedLoop, createClient, openLoop } from './shedding/load.mjs';
import { drawMix, planArrivals, planUsers, seededRandom } from './shedding/traffic.mjs';
import { median, printTable } from './support.mjs';

const SEED = Number(process.env.SEED ?? 1);
const ONLY = new RegExp(process.env.ONLY ?? '');
const LIGHT_LOAD = 0.65;
/** Below this cost the servers would compete for cores, so they take turns. */
const SIDE_BY_SIDE_MS = 2;

const bare = { guard: 'none' };
const ours = { guard: 'loopscope' };
const byDelay = (sampleInterval, maxEventLoopDelay) => ({
  name: `delay ${maxEventLoopDelay}/${sampleInterval}`,
  guard: 'under-pressure',
  options: { sampleInterval, maxEventLoopDelay },
});
const byUtilization = (sampleInterval) => ({
  name: `utilization/${sampleInterval}`,
  guard: 'under-pressure',
  options: { sampleInterval, maxEventLoopUtilization: 0.98, eventLoopUtilizationMode: 'interval' },
});
const peers = [byUtilization(10), byDelay(25, 20), byDelay(100, 50)];

const CHEAP = [2, 5];
const MIDDLING = [10, 30];
const COSTLY = [50, 100];
const shapes = [
  { name: 'one route', ranges: [[4, 8]] },
  { name: 'mixed', ranges: [CHEAP, MIDDLING, COSTLY] },
  { name: 'mixed, HTTP/2', ranges: [CHEAP, MIDDLING, COSTLY], http2: true },
  { name: 'one route, HTTP/2', ranges: [[4, 8]], http2: true },
  { name: 'a connection a request', ranges: [[4, 8], MIDDLING], keepAlive: false },
  { name: '100 closed clients', ranges: [[4, 8], MIDDLING], users: 100 },
  { name: 'bursts', ranges: [[4, 8], MIDDLING], bursts: true },
  { name: 'a change of mix', ranges: [CHEAP], before: [MIDDLING, COSTLY] },
  { name: 'work after a 10 ms timer', ranges: [[4, 8]], waitMs: 10 },
  { name: 'very cheap', ranges: [[0.1, 0.1], [1, 2], MIDDLING] },
];
const slowShapes = [
  { name: 'slow', ranges: [[150, 250]], seconds: 50 },
  { name: 'mixed, up to 1 s', ranges: [MIDDLING, [100, 200], [1000, 1000]], seconds: 50 },
];

async function withServer(setup, use) {
  const server = fork(join(import.meta.dirname, 'shedding/server.mjs'), [JSON.stringify(setup)]);
  const [port] = await once(server, 'message');
  const client = createClient(port, setup);
  try {
    return await use(client, port, server);
  } finally {
    client.close();
    server.kill();
  }
}

const WARM_UP_REQUESTS = 300;
const EMPTY = { path: '/', costMs: 0 };
async function warmUp(client) {
  for (let count = 0; count < WARM_UP_REQUESTS; count++) await client.get(EMPTY.path);
}

const cpuMsOf = async (server) => {
  server.send('cpu');
  const [{ user, system }] = await once(server, 'message');
  return (user + system) / 1000;
};

/** What a request costs a bare server beyond its handler. */
const measureOverhead = ({ http2, keepAlive }) =>
  withServer({ ...bare, http2, keepAlive, routes: [EMPTY] }, async (client) => {
    const rounds = [];
    for (let round = 0; round < 4; round++) {
      const start = performance.now();
      await Promise.all(Array.from({ length: 4 }, () => warmUp(client)));
      rounds.push((performance.now() - start) / (4 * WARM_UP_REQUESTS));
    }
    return Math.min(...rounds);
  });

/** Sends the same traffic to a server behind each guard. */
async function run(shape, load, guards) {
  const { ranges, before, bursts, users, http2, keepAlive, waitMs, seconds = 6 } = shape;
  const random = seededRandom(SEED * 1000 + [...shapes, ...slowShapes].indexOf(shape));
  const mix = drawMix(random, ranges, { waitMs });
  const earlier = before ? drawMix(random, before, { name: 'b' }) : [];
  // A fifth of each two seconds runs at three times the mean load.
  const cycle = [
    [1.6, load / 2, mix],
    [0.4, load * 3, mix],
  ];
  let stages = [[seconds, load, mix]];
  if (bursts) stages = Array.from({ length: seconds / 2 }, () => cycle).flat();
  if (before) stages = [earlier, mix].map((each) => [seconds / 2, load, each]);
  const routes = [...earlier, ...mix];
  const overheadMs = await measureOverhead(shape);
  const plan = planArrivals(random, stages, overheadMs);
  const longestMs = Math.max(...routes.map(({ costMs }) => costMs));
  const graceMs = load < 1 ? 5000 : 500 + 3 * longestMs;

  // No server is measured while another starts.
  const isSideBySide = routes.every(({ costMs }) => costMs >= SIDE_BY_SIDE_MS);
  const results = [];
  for (const group of isSideBySide ? [guards] : guards.map((guard) => [guard])) {
    let ready = 0;
    let begin;
    const allReady = new Promise((resolve) => (begin = resolve));
    const measure = async (client) => {
      await warmUp(client);
      if (++ready === group.length) begin();
      await allReady;
      if (!users) return openLoop(client, plan, graceMs);
      return closedLoop(client, planUsers(seededRandom(SEED), stages[0], users, overheadMs), graceMs);
    };
    const setup = { http2, keepAlive, routes: [EMPTY, ...routes] };
    results.push(...(await Promise.all(group.map((guard) => withServer({ ...guard, ...setup }, measure)))));
  }
  const label = { traffic: shape.name, 'costs, ms': routes.map(({ costMs }) => costMs).join(', ') };
  return { label, results, overheadMs, longestMs, endMs: seconds * 1000 };
}

function p99(requests) {
  const times = requests.filter(({ status }) => status === 200).map(({ ms }) => ms);
  return times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)];
}
const rejected = (requests) => requests.filter(({ status }) => status === 503).length;

async function lightRow(shape) {
  const { label, results } = await run(shape, LIGHT_LOAD, [bare, ours, peers[0]]);
  const [plain, guarded, peer] = results;
  return {
    ...label,
    requests: guarded.length,
    rejected: rejected(guarded),
    'peer rejected': rejected(peer),
    'bare p99, ms': p99(plain),
    'p99 over bare': p99(guarded) / p99(plain),
  };
}

async function overloadRow(shape) {
  const { label, results, overheadMs, longestMs, endMs } = await run(shape, 2, [bare, ours, ...peers]);
  const deadlineMs = Math.max(200, 4 * longestMs);
  const onsetMs = Math.max(1000, 10 * longestMs);
  const [plain, guarded, ...others] = results.map((all, index) => {
    const steady = all.filter(({ dueMs }) => dueMs >= onsetMs);
    const inTime = steady.filter(({ status, ms }) => status === 200 && ms <= deadlineMs);
    const workMs = inTime.reduce((sum, { route }) => sum + route.costMs + overheadMs, 0);
    const name = peers[index - 2]?.name;
    return { name, share: (100 * workMs) / (endMs - onsetMs), p99: p99(steady), p99OfAll: p99(all) };
  });
  const [peer] = others.sort((a, b) => b.share - a.share);
  return {
    ...label,
    'bare in time, %': plain.share,
    'peer in time, %': peer.share,
    'in time, %': guarded.share,
    'peer p99, ms': peer.p99,
    'p99, ms': guarded.p99,
    'peer p99 with onset': peer.p99OfAll,
    'p99 with onset': guarded.p99OfAll,
    'best peer': peer.name,
  };
}

/** Keeps ten requests in flight on each of ten connections. Reading no reply closely leaves the server the limit. */
async function flood(port, batches) {
  const batch = 'GET / HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(10);
  const connection = () =>
    new Promise((resolve) => {
      let answers = 0;
      const socket = connect({ port, host: '127.0.0.1', noDelay: true }, () => socket.write(batch));
      socket.on('data', (data) => {
        for (let at = data.indexOf('done'); at >= 0; at = data.indexOf('done', at + 4)) answers++;
        if (answers === batches * 10) resolve(socket.destroy());
        else if (answers % 10 === 0) socket.write(batch);
      });
    });
  await Promise.all(Array.from({ length: 10 }, connection));
}

/** Processes differ by more than the guards do, so each guard gets several, and they take short turns. */
async function overhead() {
  const guards = [bare, ours, byDelay(1000, 1000), bare];
  const ratios = guards.map(() => ({ rate: [], cpu: [] }));
  async function compare(servers) {
    const next = guards[servers.length];
    if (next)
      return withServer({ ...next, routes: [EMPTY] }, (_, port, child) => compare([...servers, { port, child }]));
    for (const { port } of servers) await flood(port, 200);
    for (let round = 0; round < 16; round++) {
      const took = [];
      for (const offset of servers.keys()) {
        const index = (round + offset) % servers.length;
        const { port, child } = servers[index];
        const [cpuMs, start] = [await cpuMsOf(child), performance.now()];
        await flood(port, 30);
        took[index] = { ms: performance.now() - start, cpuMs: (await cpuMsOf(child)) - cpuMs };
      }
      for (const [index, { ms, cpuMs }] of took.entries()) {
        ratios[index].rate.push(took[0].ms / ms);
        ratios[index].cpu.push(cpuMs / took[0].cpuMs);
      }
    }
  }
  for (let set = 0; set < 6; set++) await compare([]);
  const rows = ['loopscope', 'under-pressure', 'another bare server'].map((guard, index) => ({
    guard,
    'throughput over bare': median(ratios[index + 1].rate),
    'CPU over bare': median(ratios[index + 1].cpu),
  }));
  printTable('An empty handler, median of 96 rounds of 3,000 requests', rows);
}

async function table(title, list, row) {
  const rows = [];
  for (const shape of list.filter(({ name }) => ONLY.test(name))) rows.push(await row(shape));
  printTable(`${title}, seed ${SEED}`, rows);
}

const cases = {
  light: () => table(`${LIGHT_LOAD} of capacity`, shapes, lightRow),
  overload: () => table('Twice capacity', shapes, overloadRow),
  async slow() {
    // These servers sleep nearly all the time, so they can all run at once.
    const [light, overload] = await Promise.all([lightRow, overloadRow].map((row) => Promise.all(slowShapes.map(row))));
    printTable(`${LIGHT_LOAD} of capacity, seed ${SEED}`, light);
    printTable(`Twice capacity, seed ${SEED}`, overload);
  },
  overhead,
};

const wanted = process.argv.slice(2);
for (const name of wanted.length > 0 ? wanted : Object.keys(cases)) await cases[name]();
