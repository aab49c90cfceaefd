// The status server: its latency during a hang, what abuse costs the host, and what opening the port costs.
// node bench/status.bench.mjs [hang] [abuse] [footprint] [routes]
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import autocannon from 'autocannon';
import { median, printTable, root } from './support.mjs';

const APP = `
  const watcher = require('loopscope').monitor({ port: 0 });
  const server = require('node:http').createServer(async (request, response) => {
    if (request.url === '/awaits') for (let count = 0; count < 50; count++) await null;
    response.end('ok');
    if (request.url === '/hang') setTimeout(() => { for (;;); });
  });
  server.listen(0, '127.0.0.1', () => console.log('http://127.0.0.1:' + server.address().port, watcher.statusUrl()));`;

async function withApp(use, env = {}) {
  const child = spawn(process.execPath, ['-e', APP], { cwd: root, env: { ...process.env, ...env } });
  try {
    await use(
      ...String(await once(child.stdout, 'data'))
        .trim()
        .split(' '),
    );
  } finally {
    child.kill('SIGKILL');
  }
}

/** On a new connection each time, as a probe does. */
const agent = new Agent({ keepAlive: false });
const read = async (url) => text((await once(get(url, { agent }), 'response'))[0]);

const hang = () =>
  withApp(async (app, status) => {
    await sleep(1000);
    await read(`${app}/hang`);
    const rows = [];
    for (const path of ['/health', '/metrics']) {
      const times = [];
      for (let count = 0; count < 500; count++) {
        const start = performance.now();
        await read(status + path);
        times.push(performance.now() - start);
        await sleep(4);
      }
      times.sort((a, b) => a - b);
      const { status: verdict, maxDelayMs } = JSON.parse(await read(`${status}/health`));
      rows.push({ path, 'p50, ms': median(times), 'p99, ms': times[494], 'max, ms': times[499], verdict, maxDelayMs });
    }
    printTable('500 requests during for (;;);', rows);
  });

/** Opens 1,000 idle connections, and keeps up 50 slow clients and 20 malformed requests a second. */
function misbehave(status) {
  const open = () =>
    connect(Number(new URL(status).port), '127.0.0.1')
      .on('error', () => {})
      .resume();
  const idle = Array.from({ length: 1000 }, open);
  const slow = Array.from({ length: 50 }, () =>
    open().on('connect', function () {
      this.write('GET /');
    }),
  );
  let turn = 0;
  const timer = setInterval(() => {
    open().end('\0not http\r\n\r\n');
    for (let count = 0; count < 3; count++) slow[turn++ % slow.length].write('a');
  }, 50);
  return () => {
    clearInterval(timer);
    for (const socket of [...idle, ...slow]) socket.destroy();
  };
}

async function throughput(url) {
  const result = await autocannon({ url, duration: 1, pipelining: 10 });
  return result['2xx'] / result.duration;
}

const abuse = () =>
  withApp(async (url, status) => {
    await throughput(url);
    const ratios = [];
    let answered = 0;
    for (let round = 0; round < 5; round++) {
      const quiet = await throughput(url);
      const stop = misbehave(status);
      await sleep(300);
      ratios.push((await throughput(url)) / quiet);
      if ((await read(`${status}/live`)) === 'ok\n') answered++;
      stop();
      await sleep(100);
    }
    printTable("The host's throughput while the status port is abused, against a quiet port, 5 rounds", [
      { median: median(ratios), least: Math.min(...ratios), most: Math.max(...ratios), 'probes answered': answered },
    ]);
  });

function footprint() {
  const script = 'console.log(performance.now(), process.memoryUsage.rss() / 2 ** 20)';
  const run = (port) => {
    const options = { cwd: root, env: { ...process.env, LOOPSCOPE_PORT: port } };
    return String(spawnSync(process.execPath, ['-r', 'loopscope/register', '-e', script], options).stdout).split(' ');
  };
  const rounds = Array.from({ length: 11 }, () => [run(''), run('0')]);
  const row = (port, index) => ({
    port,
    'start-up, ms': median(rounds.map((round) => Number(round[index][0]))),
    'memory, MB': median(rounds.map((round) => Number(round[index][1]))),
  });
  printTable('loopscope/register, median of 11', ['none', 'open'].map(row));
}

async function routes() {
  const compare = async (plain, followed) => {
    const rows = [];
    for (const [handler, path] of [
      ['empty', '/'],
      ['50 awaits', '/awaits'],
    ]) {
      const ratios = [];
      for (let round = 0; round < 4; round++)
        ratios.push((await throughput(followed + path)) / (await throughput(plain + path)));
      rows.push({ handler, 'of the throughput without it': median(ratios.slice(1)) });
    }
    printTable('LOOPSCOPE_ROUTES, median of 3 rounds after one to warm up', rows);
  };
  await withApp((plain) => withApp((followed) => compare(plain, followed), { LOOPSCOPE_ROUTES: '1' }));
}

const cases = { hang, abuse, footprint, routes };
const wanted = process.argv.slice(2);
for (const name of wanted.length > 0 ? wanted : Object.keys(cases)) await cases[name]();
