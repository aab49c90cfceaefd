// node bench/collector.bench.mjs [latency] [throughput]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import autocannon from 'autocannon';
import { send, worstHealthMs } from '../examples/log-collector/client.mjs';
import { shapes } from '../test/work/json-shapes.mjs';
import { freePort } from '../test/ports.mjs';
import { median, printTable, root } from './support.mjs';

const SERVERS = { plain: 'bench/collector/plain-collector.cjs', ours: 'examples/log-collector/server.mjs' };

async function start(file) {
  const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), 'loopscope-bench-'))];
  const env = { ...process.env, HOST: '127.0.0.1', PORT: port, DATA_DIR: dir };
  const child = spawn(process.execPath, [join(root, file)], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  process.on('exit', () => {
    child.kill('SIGKILL');
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });
  child.unref();
  const url = `http://127.0.0.1:${port}`;
  while (await send(`${url}/health`).catch((error) => error)) {
    assert.equal(child.exitCode, null, `${file} has stopped`);
    await sleep(50);
  }
  return url;
}

async function requestsPerSecond(url, duration) {
  const body = '{"level":"info","time":"2025-01-01T00:00:00.000Z","message":"request served","durationMs":12.5}';
  const result = await autocannon({ url: `${url}/logs`, method: 'POST', body, connections: 256, duration });
  assert.equal(result.non2xx + result.errors, 0);
  return result['2xx'] / result.duration;
}

const urls = { plain: await start(SERVERS.plain), ours: await start(SERVERS.ours) };

async function sideBySide(measure, rounds = 3) {
  const pairs = [];
  while (pairs.length < rounds) pairs.push({ plain: await measure(urls.plain), ours: await measure(urls.ours) });
  return { plain: median(pairs.map(({ plain }) => plain)), ours: median(pairs.map(({ ours }) => ours)) };
}

const wanted = (name) => process.argv.length === 2 || process.argv.includes(name);

if (wanted('throughput')) {
  for (const url of Object.values(urls)) await requestsPerSecond(url, 1);
  const { plain, ours } = await sideBySide((url) => requestsPerSecond(url, 1), 21);
  printTable('Small logs a second, 256 connections', [{ plain, ours, ratio: ours / plain }]);
}

if (wanted('latency')) {
  const rows = [];
  for (const [upload, shape] of [
    ['an array', 'array'],
    ['an array, not ASCII', 'non-ascii'],
    ['one object', 'wrapped'],
  ]) {
    const body = Buffer.from(shapes[shape](30e6));
    const { plain, ours } = await sideBySide((url) => worstHealthMs(url, [body, body, body]));
    rows.push({ upload, 'plain ms': plain, 'ours ms': ours, '× shorter': plain / ours });
  }
  printTable('Worst /health latency during 30 MB uploads', rows);
}
