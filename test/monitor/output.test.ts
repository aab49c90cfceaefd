import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../ports.mjs';
import { LineQueue } from '../../src/monitor/output/line-queue.ts';
import { node, startNode } from '../support.ts';
import { project, spin, until } from './support.ts';

const REGISTER = ['-r', 'loopscope/register', 'app.cjs'];
const onLinux = test.runIf(process.platform === 'linux');

test('a queue keeps its order through partial writes, and counts what it has no room for', () => {
  let room = 0;
  let received = '';
  const write = (_fd, lines) => {
    const taken = Buffer.concat(lines).subarray(0, room);
    received += taken;
    return taken.length;
  };
  const queue = new LineQueue(2, write, (count) => `lost ${count}`);
  for (let line = 0; line < 300; line++) queue.push(String(line).padEnd(9999));
  room = 7001;
  while (!received.includes('lost')) queue.flush();
  const lines = received.trim().split('\n');
  const lost = Number(lines.pop().slice('lost '.length));
  expect(lines.map(Number)).toEqual([...Array(300 - lost).keys()]);
  expect(lost).toBeGreaterThan(0);
});

// The host's descriptor 2 stays blocking, as it is in a host that never touches `process.stderr`.
const FILL_STDERR = `const { spawnSync } = require('node:child_process');
  spawnSync('timeout', ['1', 'yes'], { stdio: ['ignore', 2, 'ignore'] });`;

onLinux.for(['pipe', 'socket'])('with stderr an unread %s, /live answers and the host exits', async (kind) => {
  const cwd = project({
    'app.cjs': `${FILL_STDERR} setTimeout(() => { ${spin(700)} setTimeout(console.log, 500, 'stalled'); }, 50); process.stdin.resume();`,
  });
  execFileSync('mkfifo', [join(cwd, 'unread')]);
  const port = await freePort();
  const stdio = ['pipe', 'pipe', kind === 'pipe' ? openSync(join(cwd, 'unread'), 'r+') : 'pipe'];
  const child = spawn(process.execPath, REGISTER, { cwd, stdio, env: { ...process.env, LOOPSCOPE_PORT: port } });
  onTestFinished(() => child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  expect((await fetch(`http://127.0.0.1:${port}/live`)).status).toBe(200);
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test("a finding waits for the end of the host's own line, and for the reader", async () => {
  const cwd = project({
    'app.cjs': `setTimeout(() => {
        console.error('x'.repeat(4e6));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
        setTimeout(console.log, 500, 'stalled');
      }, 50);
      process.stdin.resume();`,
  });
  const { child, output } = startNode(REGISTER, { cwd });
  child.stderr.pause();
  await until(() => output.stdout);
  child.stderr.resume();
  await until(() => output.stderr.includes('Atomics.wait'));
  expect(output.stderr.split('\n').some((line) => line === 'x'.repeat(4e6))).toBe(true);
});

test.for([
  ['stderr', {}, 'fs.closeSync(2)'],
  [
    'the recording',
    { LOOPSCOPE_JSON: 'r.ndjson' },
    `for (const fd of fs.readdirSync('/proc/self/fd')) try { if (fs.readlinkSync('/proc/self/fd/' + fd).endsWith('r.ndjson')) fs.closeSync(+fd); } catch {}`,
  ],
])('a file that takes the descriptor of %s gets no finding', async ([, env, close], { skip }) => {
  skip(process.platform !== 'linux');
  const cwd = project({
    'app.cjs': `const fs = require('node:fs');
      setTimeout(() => { ${close}; for (let n = 0; n < 3; n++) fs.writeSync(fs.openSync('ledger', 'a'), 'row '); ${spin(700)} }, 300);`,
  });
  await node(REGISTER, { cwd, env });
  expect(readFileSync(join(cwd, 'ledger'), 'utf8')).toBe('row row row ');
});

onLinux('a recording can go to standard output that is a socket, with a level and a message', async () => {
  const cwd = project({ 'app.cjs': `setTimeout(function planted() { ${spin(200)} }, 50);` });
  const env = { LOOPSCOPE_JSON: '/dev/stdout', LOOPSCOPE_PORT: 'tcp://10.0.0.1:9464' };
  const { stdout, stderr } = await node(REGISTER, { cwd, env });
  const records = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records[0].type).toBe('header');
  expect(records).toContainEqual(
    expect.objectContaining({ level: 'warn', message: expect.stringContaining('planted') }),
  );
  expect(stderr).toBe('');
});

onLinux('only its owner can read a recording', async () => {
  const cwd = project({ 'app.cjs': '' });
  await node(REGISTER, { cwd, env: { LOOPSCOPE_JSON: 'r.ndjson' } });
  expect(statSync(join(cwd, 'r.ndjson')).mode & 0o777).toBe(0o600);
});
