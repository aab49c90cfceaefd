// Load shedding under open-loop load, beside @fastify/under-pressure and no shedding.
// node bench/shedding.bench.mjs [overload] [sweep] [new-connections] [deferred] [overhead]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import autocannon from 'autocannon';
import { createClient, openLoop } from './shedding/load.mjs';
import { median, printTable } from './support.mjs';

const COST_MS = 5;
const DEADLINE_MS = 200;
/** The first second of each run, in which overload sets in, is reported apart. */
const ONSET_MS = 1000;

const none = { name: 'no shedding', guard: 'none' };
const ours = { name: 'loopscope, defaults', guard: 'loopscope' };
const byDelay = (sampleInterval, maxEventLoopDelay) => ({
  name: `under-pressure, delay ${maxEventLoopDelay} ms, every ${sampleInterval} ms`,
  guard: 'under-pressure',
  options: { sampleInterval, maxEventLoopDelay },
});
const byUtilization = (sampleInterval, maxEventLoopUtilization) => ({
  name: `under-pressure, utilization ${maxEventLoopUtilization}, every ${sampleInterval} ms`,
  guard: 'under-pressure',
  options: { sampleInterval, maxEventLoopUtilization, eventLoopUtilizationMode: 'interval' },
});
const peerGrid = [
  ...[15, 25, 100].flatMap((interval) => [1, 5, 20].map((delay) => byDelay(interval, delay))),
  byDelay(1000, 50),
  ...[10, 25, 100].map((interval) => byUtilization(interval, 0.98)),
];
/** The two settings of the sweep that answer the most requests in time. */
const peerBest = [byUtilization(10, 0.98), byDelay(25, 20)];

async function withServer(setup, use) {
  const server = fork(join(import.meta.dirname, 'shedding/server.mjs'), [
    JSON.stringify({ costMs: COST_MS, ...setup }),
  ]);
  const [port] = await once(server, 'message');
  const client = createClient(port, setup);
  try {
    for (let count = 0; count < 20; count++) await client.get();
    return await use(client, port);
  } finally {
    client.close();
    server.kill();
  }
}

/** Answers a second from an unguarded server that is never left waiting. */
const measureCapacity = () =>
  withServer(none, async (client) => {
    let answered = 0;
    const start = performance.now();
    const keepAsking = async () => {
      for (; performance.now() < start + 1500; answered++) await client.get();
    };
    await Promise.all(Array.from({ length: 8 }, keepAsking));
    return (answered * 1000) / (performance.now() - start);
  });

function p99(requests) {
  const times = requests.filter(({ status }) => status === 200).map(({ ms }) => ms);
  return times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)];
}

async function compare(title, guards, { load = 2, seconds, ...setup }) {
  const rows = [];
  for (const guard of guards) {
    const all = await withServer({ ...guard, ...setup }, (client) =>
      openLoop(client, { perSecond: capacity * load, seconds }),
    );
    const steady = all.filter(({ dueMs }) => dueMs >= ONSET_MS);
    const inTime = steady.filter(({ status, ms }) => status === 200 && ms <= DEADLINE_MS).length;
    rows.push({
      guard: guard.name,
      [`in ${DEADLINE_MS} ms, % of capacity`]: (100 * inTime) / (capacity * (seconds - ONSET_MS / 1000)),
      'p99 accepted, ms': p99(steady),
      'p99 with onset, ms': p99(all),
      'shed, %': (100 * all.filter(({ status }) => status === 503).length) / all.length,
      'unanswered, %': (100 * all.filter(({ status }) => !status).length) / all.length,
    });
  }
  printTable(`${title}: ${load} times a capacity of ${Math.round(capacity)} a second, for ${seconds} s`, rows);
}

async function overhead() {
  const guards = [none, ours, byDelay(1000, 1000)];
  const rates = guards.map(() => []);
  for (let round = 0; round < 3; round++) {
    for (const [index, guard] of guards.entries()) {
      await withServer({ ...guard, costMs: 0 }, async (_, port) => {
        const { '2xx': answered, duration } = await autocannon({
          url: `http://127.0.0.1:${port}`,
          duration: 2,
          pipelining: 10,
        });
        rates[index].push(answered / duration);
      });
    }
  }
  const row = ({ name }, index) => ({ guard: name, 'of bare throughput': median(rates[index]) / median(rates[0]) });
  printTable('An empty handler, median of 3 rounds', guards.map(row));
}

const cases = {
  async overload() {
    await compare('Overload', [none, ...peerBest, ours], { seconds: 6 });
    await compare('Normal load', [...peerBest, ours], { load: 0.7, seconds: 4 });
  },
  sweep: () => compare('Settings of the peer', peerGrid, { seconds: 3 }),
  'new-connections': () => compare('A connection a request', [...peerBest, ours], { keepAlive: false, seconds: 3 }),
  deferred: () => compare('Work after a 10 ms timer', [...peerBest, ours], { waitMs: 10, seconds: 3 }),
  overhead,
};

const capacity = await measureCapacity();
const wanted = process.argv.slice(2);
for (const name of wanted.length > 0 ? wanted : Object.keys(cases)) await cases[name]();
