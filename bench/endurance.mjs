// Too long for `npm run bench`: node bench/endurance.mjs (soak [MINUTES] | starts [COUNT])
import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import autocannon from 'autocannon';
import { printTable, root } from './support.mjs';

const register = ['--require', join(root, 'dist/register.cjs')];
const REQUESTS_PER_SECOND = 100;

async function soak(minutes = 30) {
  const folder = mkdtempSync(join(tmpdir(), 'loopscope-soak-'));
  const file = join(folder, 'recording.ndjson');
  const script = join(root, 'bench/monitor/enduring-host.cjs');
  // V8 keeps compiled scripts for a long time by itself, so a bare twin gets the same requests.
  const hosts = [fork(script, { execArgv: register, env: { ...process.env, LOOPSCOPE_JSON: file } }), fork(script)];
  const exited = once(hosts[0], 'exit');
  const replies = () => Promise.all(hosts.map(async (host) => (await once(host, 'message'))[0]));
  const urls = (await replies()).map(({ port }) => `http://127.0.0.1:${port}/`);
  const rows = [];
  for (let step = 1; step <= 10; step++) {
    await Promise.all(urls.map((url) => autocannon({ url, overallRate: REQUESTS_PER_SECOND, duration: minutes * 6 })));
    for (const host of hosts) host.send(step === 10 ? 'end' : 'measure');
    const [{ rssMb, stalls, scripts }, bare] = await replies();
    const Minute = (minutes * step) / 10;
    rows.push({
      Minute,
      'Watched, MB': rssMb,
      'Bare, MB': bare.rssMb,
      Scripts: String(scripts),
      Stalls: String(stalls),
    });
    console.error(JSON.stringify(rows.at(-1)));
  }
  await exited;
  const text = readFileSync(file, 'utf8');
  const records = text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const planted = new Set(records.filter(({ culprit }) => culprit?.function === 'plantedStall').map(({ id }) => id));
  const named = records.reduce((total, { of, count }) => total + (planted.has(of) ? count : 0), planted.size);
  printTable('Soak', rows);
  console.log(
    `\n${named} of ${rows.at(-1).Stalls} stalls were counted against their line, in a recording of ${Math.round(text.length / 1000)} kB.`,
  );
  rmSync(folder, { recursive: true });
}

function starts(count = 500) {
  const endings = [
    ['', { status: 0 }],
    ['process.exit(3)', { status: 3 }],
    ['setTimeout(() => process.exit(4), process.pid % 30)', { status: 4 }],
    ['process.kill(process.pid, "SIGTERM"); setTimeout(() => {}, 5000)', { signal: 'SIGTERM' }],
    [
      'new worker_threads.Worker("setInterval(() => {}, 9)", { eval: true }); setTimeout(() => process.exit(5), process.pid % 60)',
      { status: 5 },
    ],
  ];
  let faults = 0;
  for (let index = 0; index < count; index++) {
    const [code, { status = null, signal = null }] = endings[index % endings.length];
    const env = { ...process.env, LOOPSCOPE_THRESHOLD_MS: '10000' };
    const result = spawnSync(process.execPath, [...register, '-e', `${code};`], {
      env,
      timeout: 20_000,
      killSignal: 'SIGKILL',
      encoding: 'utf8',
    });
    if (result.status === status && result.signal === signal && result.stderr === '') continue;
    faults++;
    console.log(code, result.status, result.signal, result.stderr);
  }
  console.log(`Node ${process.versions.node}: ${faults} hangs, crashes or stray messages in ${count} starts.`);
  process.exitCode = Number(faults > 0);
}

const [mode, amount] = process.argv.slice(2);
await (mode === 'starts' ? starts : soak)(amount && Number(amount));
