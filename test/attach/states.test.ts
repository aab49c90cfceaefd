import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { monitorSocketOf } from '../../src/attach/ask-monitor.ts';
import { nativeWaitOf } from '../../src/attach/native-wait.ts';
import { descendantsOf } from '../../src/attach/proc.ts';
import { marked, project, spin, until } from '../monitor/support.ts';
import { freePort } from '../ports.mjs';
import { dist, loopscope, node, root, scratchDir, start } from '../support.ts';
import { attach, isLinux, portsOf, READY, target } from './support.ts';

const LOOP = `function lastOf(node) {
  while (node.next) node = node.next; // CULPRIT
}
function append() {
  const list = {};
  list.next = list;
  ${READY}
  lastOf(list);
}`;

const STUCK = {
  'an endless loop': ['javascript', `${LOOP}\nsetTimeout(append);`],
  'a loop that began before the event loop did': ['javascript', `${LOOP}\nappend();`],
  'a regular expression': [
    'regexp',
    `setTimeout(function check() {\n  ${READY}\n  'a'.repeat(60).concat('!').replace(/^(a+)+$/, ''); // CULPRIT\n});`,
  ],
  'a promise chain': [
    'promise-chain',
    `setTimeout(async function spin() {\n  ${READY}\n  for (;;) await null; // CULPRIT\n});`,
  ],
  'a tick chain': [
    'tick-chain',
    `function again() {\n  process.nextTick(again); // CULPRIT\n}\nsetTimeout(() => {\n  ${READY}\n  again();\n});`,
  ],
  'a lock': [
    'native',
    `setTimeout(function lock() {\n  ${READY}\n  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // CULPRIT\n});`,
  ],
};

describe.runIf(isLinux)('attach', () => {
  test.each(Object.entries(STUCK))(
    'names the line of %s, without watching for long',
    async (_, [activity, program]) => {
      const { pid, file } = await target(program);
      const { findings, status, stdout } = await attach(pid, ['--duration', '600']);
      expect(findings[0], stdout).toMatchObject({ activity, pid, ongoing: true, culprit: marked(file) });
      expect(stdout).toContain(`app.cjs:${marked(file).line}`);
      expect([status, portsOf(pid)]).toEqual([0, []]);
    },
  );

  test("names the application's own call, among several, when a package is stuck", async () => {
    const { pid, file } = await target({
      'app.cjs': `const walk = require('walker');
setTimeout(function visit() {
  walk(10);
  ${READY}
  walk(Infinity); // CULPRIT
});`,
      'node_modules/walker/index.js':
        'module.exports = function walk(count) {\n  for (let at = 0; at < count; at++);\n};',
    });
    expect((await attach(pid)).findings[0]).toMatchObject({ caller: marked(file), culprit: { line: 2 } });
  });

  test('finds a stuck worker, and passes over one that a pool has parked', async () => {
    const { pid, dir } = await target({
      'app.cjs': `const { Worker } = require('worker_threads');\nnew Worker(require.resolve('pool')).on('message', () => new Worker('./loop.cjs'));`,
      'loop.cjs': `${LOOP}\nsetTimeout(append);`,
      'node_modules/pool/index.js': `require('worker_threads').parentPort.postMessage(0);\nAtomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);`,
    });
    const { findings } = await attach(pid);
    expect(findings.filter(({ ongoing }) => ongoing)).toMatchObject([
      { threadId: 2, culprit: marked(join(dir, 'loop.cjs')) },
    ]);
  });

  test('reads a source map that is only in memory', async () => {
    const { pid, file } = await target(
      { 'app.ts': `type Unused = 1;\n\n${LOOP}\nsetTimeout(append);` },
      { flags: ['--import', import.meta.resolve('tsx')] },
    );
    expect((await attach(pid)).findings[0].culprit).toMatchObject(marked(file));
  });

  test('names one loop among several in a minified bundle', async () => {
    const source = `function drain(queue) {
  let total = 0;
  for (const item of queue) total += item;
  ${READY}
  while (queue.length > 0) total++; // CULPRIT
  return total;
}
setTimeout(drain, 0, [1]);`;
    const { code, map } = transformSync(source, { minify: true, sourcemap: true, sourcefile: 'source.js' });
    const files = { 'app.cjs': `${code}//# sourceMappingURL=app.map`, 'app.map': map, 'source.js': source };
    const { pid, dir } = await target(files);
    expect((await attach(pid)).findings[0].culprit).toMatchObject(marked(join(dir, 'source.js')));
  });

  test('names a loop that stalls now and then, though it was compiled before, and writes the page', async () => {
    const { pid, file } = await target(`function checksum() {
  ${spin(200)} // CULPRIT
}
let runs = 0;
(function job() {
  checksum();
  if (++runs === 1) ${READY}
  setTimeout(job, 200);
})();`);
    const page = join(scratchDir(), 'page.html');
    const { findings } = await attach(pid, ['--duration', '1.5', '--threshold', '30', '--html', page, '--no-source']);
    const long = findings.filter(({ durationMs }) => durationMs > 100);
    expect(long.length).toBeGreaterThan(0);
    for (const finding of long) expect(finding.culprit).toMatchObject(marked(file));
    expect(readFileSync(page, 'utf8')).toContain('checksum');
    expect(readFileSync(page, 'utf8')).not.toContain('50000 ||');
  });

  test('gives the busiest line of a loop that is busy but never stalls', async () => {
    const { pid, file } = await target(`(function work() {
  for (let n = 0, end = Date.now() + 3; ++n % 5000 || Date.now() < end; ); // CULPRIT
  setImmediate(work);
})();\n${READY}`);
    const { recording, stdout } = await attach(pid, ['--duration', '1.5', '--threshold', '1000']);
    expect(recording.windows[0].busiest[0]).toMatchObject(marked(file));
    expect(stdout).toContain('overloaded');
  });

  test("names SQLite's wait for a lock without cutting it short", async () => {
    const { pid, file, output, child } =
      await target(`const Database = require(${JSON.stringify(join(root, 'node_modules/libsql'))});
const [holder, waiter] = [new Database('test.db'), new Database('test.db')];
holder.exec('create table t (x); begin immediate');
waiter.exec('pragma busy_timeout = 400');
function write() {
  const startedAt = Date.now();
  try {
    waiter.exec('insert into t values (1)'); // CULPRIT
  } catch {}
  console.log(Date.now() - startedAt);
  setTimeout(write, 300);
}
setTimeout(write, 300);
${READY}`);
    const { findings, stdout } = await attach(pid, ['--duration', '2', '--threshold', '300']);
    child.kill();
    const named = findings.flatMap(({ caller, culprit }) => caller ?? culprit ?? []);
    expect(named[0], stdout).toMatchObject(marked(file));
    expect(Math.min(...output.stdout.match(/\d+/g))).toBeGreaterThanOrEqual(390);
  });

  const IDLE = `setInterval(function refreshToken() {}, 60_000);
setInterval(function unreferenced() {}, 60_000).unref();
const server = require('http').createServer(function answer() {}).listen(0, '127.0.0.1', () => {
  require('net').connect(server.address().port, '127.0.0.1', () => setTimeout(() => console.log('ready'), 300));
});
require('child_process').spawn('sleep', ['60']);
require('dgram').createSocket('udp4').bind(0, '127.0.0.1');`;

  test.each([
    ['signalled', []],
    ['asked', ['--require', dist('register')]],
  ])('says what holds an idle process open when it is %s', async (how, flags) => {
    const { pid, output } = await target(IDLE, { flags });
    if (how === 'asked') await until(() => monitorSocketOf({ pid }));
    const [port] = portsOf(pid);
    const { stdout } = await attach(pid, ['--duration', '1']);
    expect(stdout).toContain(`The process is held open by:
  an interval of 60.0 s, which calls refreshToken at app.cjs:1
  a server on 127.0.0.1:${port}, which calls answer at app.cjs:3
  a socket to 127.0.0.1:${port}
  a UDP socket on 127.0.0.1:`);
    expect(stdout).toContain('  a child running sleep\n  a connection\n');
    expect(stdout).not.toContain('unreferenced');
    expect(output.stderr.includes('Debugger')).toBe(how === 'signalled');
  });

  test('asks the monitor of a stuck process, with no signal and no question', async () => {
    const { pid, file, output } = await target(`${LOOP}\nprocess.title = 'renamed';\nsetTimeout(append, 300);`, {
      flags: ['--require', dist('register')],
    });
    await until(() => monitorSocketOf({ pid }));
    const { stdout, status } = await loopscope(['attach', '--duration', '600', String(pid)]);
    expect(stdout).toContain(`lastOf at app.cjs:${marked(file).line}`);
    expect([status, output.stderr.includes('Debugger')]).toEqual([0, false]);
  });

  test.each([
    [
      'a child',
      `require('child_process').execSync('sleep 60; true')`,
      /its child process sh \(pid \d+\), which runs sleep/,
    ],
    ['a file', `require('fs').readFileSync('pipe')`, /waiting to open pipe/],
    [
      'a pipe',
      `require('fs').readSync(require('fs').openSync('pipe', 'r+'), Buffer.alloc(1))`,
      /waiting to read from \S+\/pipe/,
    ],
  ])('says that a native call waits for %s, and sends no signal', async (_, call, words) => {
    const { pid } = await target(`require('child_process').execFileSync('mkfifo', ['pipe']);\n${READY}\n${call};`);
    await until(() => nativeWaitOf(pid));
    const { stdout, status } = await loopscope(['attach', String(pid)]);
    expect(stdout).toMatch(words);
    expect(status).toBe(0);
  });

  test.each([
    ['worker', 2],
    ['primary', 3],
  ])('finds the stuck %s of a cluster below a shell, though all share one debug port', async (stuck, watched) => {
    const port = await freePort();
    const dir = project({
      'app.cjs': `const cluster = require('cluster');\n${LOOP}
if (cluster.isPrimary) {
  cluster.setupPrimary({ inspectPort: ${port} });
  cluster.fork().on('online', () => cluster.fork({ LAST: 1 }).on('online', () => ${stuck === 'primary'} && append()));
} else if (process.env.LAST && ${stuck === 'worker'}) setTimeout(append, 100);`,
    });
    const command = `"${process.execPath}" --inspect-port=${port} app.cjs; true`;
    const { child, output } = start('sh', ['-c', command], { cwd: dir });
    await until(() => output.stdout.includes('ready'));
    const { recording, findings, stdout, stderr } = await attach(child.pid);
    expect(recording.headers, stderr).toHaveLength(watched);
    expect(findings[0].culprit).toMatchObject(marked(join(dir, 'app.cjs')));
    expect(stdout).toContain(`In process ${findings[0].pid}: lastOf`);
    expect(descendantsOf(child.pid).map(({ pid }) => portsOf(pid))).toEqual([[], [], []]);
    expect(child.signalCode).toBe(null);
  });

  test('lists Node processes, busiest first', async () => {
    const idle = await target({ 'idle.cjs': `setInterval(() => {}, 1000);${READY}` });
    const busy = await target({ 'busy.cjs': `${LOOP}\nappend();` });
    const { stdout } = await loopscope(['attach']);
    expect(stdout).toMatch(new RegExp(String.raw` ${busy.pid} .* busy.cjs in [^]* ${idle.pid} .* idle.cjs in `));
  });

  test('works from one copied file, with no temporary folder', async () => {
    const { pid } = await target(`${LOOP}\nappend();`);
    const copy = join(scratchDir(), 'loopscope.cjs');
    copyFileSync(dist('cli'), copy);
    const { stdout } = await node([copy, 'attach', '-y', String(pid)], { env: { TMPDIR: '/nowhere' } });
    expect(stdout).toContain('lastOf at app.cjs:2');
    const page = await node([copy, 'attach', '-y', '--html', join(scratchDir(), 'page.html'), String(pid)]);
    expect([page.status, page.stderr]).toEqual([2, expect.stringContaining('LOOPSCOPE_HTML_UNWRITABLE')]);
  });
});
