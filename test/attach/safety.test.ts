import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { monitorSocketOf } from '../../src/attach/ask-monitor.ts';
import { connectToAny, debugAddressOf } from '../../src/attach/debug-port.ts';
import { listenersOf } from '../../src/attach/event-loops.ts';
import { isNode } from '../../src/attach/node-process.ts';
import { descendantsOf, descriptorsOf, isRunning, statOf, threadsOf } from '../../src/attach/proc.ts';
import { tcpSockets } from '../../src/attach/sockets.ts';
import { until } from '../monitor/support.ts';
import { dist, findProgram, loopscope, node, scratchDir, start, startNode } from '../support.ts';
import { attach, isLinux, portsOf, READY, target } from './support.ts';

const IDLE = `setInterval(() => {}, 1000);\n${READY}`;
const isRoot = process.getuid?.() === 0;
const isOld = process.versions.node.startsWith('20.');

async function expectRefusal(pid, code, args = ['--yes']) {
  const { status, stdout, stderr } = await loopscope(['attach', ...args, String(pid)]);
  expect(stderr).toMatch(new RegExp(String.raw`^loopscope: [^\n]+ \[${code}]\n$`));
  expect([status, stdout]).toEqual([2, '']);
  return stderr;
}

const isProfiled = (pid) => threadsOf(pid).some((id) => statOf(pid, id)?.name.includes('Prof'));

async function watching(victim) {
  const attaching = startNode([dist('cli'), 'attach', '--yes', '--duration', '600', String(victim.pid)]);
  await until(() => victim.output.stderr.includes('Debugger attached'));
  return attaching;
}

test.each([
  [[], '127.0.0.1', 9229],
  [['--inspect-port', '9300'], '127.0.0.1', 9300],
  [['--inspect=0.0.0.0'], '0.0.0.0', 9229],
  [['--inspect-brk=[::1]:0'], '::1', 0],
  [['--inspect-port=10.0.0.1:1234', '--debug-port=4321'], '10.0.0.1', 4321],
])('the options %j put the debugger on %s, port %i', (flags, host, port) => {
  expect(debugAddressOf({ flags })).toEqual({ host, port });
});

describe.runIf(isLinux)('attach refuses', () => {
  test('what is not Node, even under its name', async () => {
    const copy = join(scratchDir(), 'node');
    copyFileSync('/bin/sh', copy);
    const { child, output } = start(copy, ['-c', 'echo ready; read line']);
    await until(() => output.stdout);
    await expectRefusal(child.pid, 'LOOPSCOPE_NOT_NODE');
    expect(statOf(child.pid)).toBeDefined();
  });

  test('a pid that has gone, or is no pid', async () => {
    await expectRefusal(spawnSync('true').pid, 'LOOPSCOPE_NO_PROCESS');
    for (const pid of ['0', 'app.js']) await expectRefusal(pid, 'LOOPSCOPE_USAGE');
  });

  test.each([
    ['LOOPSCOPE_NOT_CONFIRMED', 'without a terminal or --yes', IDLE, {}, []],
    ['LOOPSCOPE_OWN_HANDLER', 'with its own handler', `process.on('SIGUSR1', () => {});${IDLE}`],
    [
      'LOOPSCOPE_OWN_HANDLER',
      'that is stuck, with its own handler',
      `process.on('SIGUSR1', () => {});${READY} for (let list; ; ) list = [{}];`,
    ],
    [
      'LOOPSCOPE_SIGNAL_DISABLED',
      'that the signal would end',
      `process.on('SIGUSR1', () => {}).removeAllListeners('SIGUSR1');${IDLE}`,
    ],
    [
      'LOOPSCOPE_SIGNAL_DISABLED',
      'that has turned the signal off',
      IDLE,
      { flags: isOld ? ['--experimental-permission', '--allow-fs-read=*'] : ['--disable-sigusr1'] },
    ],
    ['LOOPSCOPE_SIGNAL_DISABLED', 'that hides its address', IDLE, { flags: ['--inspect-publish-uid=stderr'] }],
    ['LOOPSCOPE_NOT_LOOPBACK', 'that would listen on every address', IDLE, { port: '0.0.0.0:0' }],
  ])('with %s a process %s', async (code, _, program, options, args) => {
    const { pid, output } = await target(program, options);
    await expectRefusal(pid, code, args);
    expect(statOf(pid)).toBeDefined();
    expect(output.stderr).not.toContain('Debugger');
  });

  test('a process whose port is taken, and never connects to that port', async () => {
    const other = await target(
      `require('net').createServer(() => console.log('called')).listen(0, '127.0.0.1', () => console.log('ready'));`,
    );
    const { pid, output } = await target(IDLE, { port: portsOf(other.pid)[0] });
    expect(await expectRefusal(pid, 'LOOPSCOPE_PORT_TAKEN')).toContain(`process ${other.pid}`);
    expect([other.output.stdout, output.stderr]).toEqual(['ready\n', '']);
  });

  test('a process whose port turns out to be taken', async () => {
    const { pid } = await target(`const server = require('net').createServer().listen(0, '127.0.0.1', () => {
  process.debugPort = server.address().port;
  console.log('ready');
});`);
    await expectRefusal(pid, 'LOOPSCOPE_NO_DEBUGGER');
  });

  test('a process that is stopped, or waits for its debugger', async () => {
    const { pid, child } = await target(IDLE);
    child.kill('SIGSTOP');
    await until(() => statOf(pid).state === 'T');
    await expectRefusal(pid, 'LOOPSCOPE_PAUSED');
    const waiting = await target(`${READY}\nrequire('inspector').waitForDebugger();`, { flags: ['--inspect=0'] });
    await expectRefusal(waiting.pid, 'LOOPSCOPE_PAUSED');
  });

  test.each([
    ['LOOPSCOPE_NOT_LINUX', "Object.defineProperty(process, 'platform', { value: 'darwin' })"],
    ['LOOPSCOPE_NO_GUARD', "process.execPath = '/nowhere'"],
  ])('with %s to send a signal whose port it could not close', async (code, change) => {
    const { pid, dir, output } = await target({ 'app.cjs': IDLE, 'change.cjs': change });
    const { status, stderr } = await node([
      '--require',
      join(dir, 'change.cjs'),
      dist('cli'),
      'attach',
      '-y',
      `${pid}`,
    ]);
    expect([status, stderr, output.stderr]).toEqual([2, expect.stringContaining(`[${code}]`), '']);
  });

  test('more processes than it can watch', async () => {
    // Each waits for a script on its standard input.
    const { child } = start('sh', ['-c', `exec 3<&0; for n in $(seq 65); do "${process.execPath}" <&3 & done; wait`]);
    await until(() => descendantsOf(child.pid).filter(({ pid }) => isNode(pid)).length === 65);
    await expectRefusal(child.pid, 'LOOPSCOPE_TOO_MANY_PROCESSES');
  });

  test('to guess when a monitor hangs up', async () => {
    const { pid } = await target(`const namespace = require('fs').readlinkSync('/proc/self/ns/pid').replace(/\\D/g, '');
require('net').createServer((socket) => socket.destroy()).listen('\\0loopscope-attach-1-' + process.pid + '-' + namespace, () => console.log('ready'));`);
    await expectRefusal(pid, 'LOOPSCOPE_NO_ANSWER');
  });

  test.runIf(isRoot)("another user's process", async () => {
    const { pid } = await target(IDLE);
    const dir = scratchDir();
    chmodSync(dir, 0o755);
    copyFileSync(dist('cli'), join(dir, 'cli.cjs'));
    const { stderr, status } = await node(['cli.cjs', 'attach', '--yes', String(pid)], {
      cwd: dir,
      uid: 65_534,
      gid: 65_534,
    });
    expect([status, stderr]).toEqual([2, expect.stringContaining('[LOOPSCOPE_OTHER_USER]')]);
  });

  test.runIf(spawnSync('unshare', ['-rn', 'true']).status === 0)('a process on another network', async () => {
    const { child, output } = start('unshare', ['-rn', process.execPath, '-e', IDLE]);
    await until(() => output.stdout);
    await expectRefusal(child.pid, 'LOOPSCOPE_OTHER_NETWORK');
    expect(output.stderr).toBe('');
  });
});

describe.runIf(isLinux)('attach leaves the process as it found it', () => {
  const script = isLinux && findProgram('script');

  test.runIf(script).each([
    ['y', 0],
    ['', 2],
  ])('when the answer on a terminal is "%s"', async (answer, expectedStatus) => {
    const { pid, output } = await target(IDLE);
    const command = `"${process.execPath}" "${dist('cli')}" attach --duration 0.2 ${pid}`;
    const terminal = start(script, ['-qec', command, '/dev/null']);
    await until(() => terminal.output.stdout.includes('[y/N]'));
    expect(output.stderr).toBe('');
    terminal.child.stdin.write(`${answer}\n`);
    expect((await terminal.closed)[0]).toBe(expectedStatus);
    expect(output.stderr.includes('Debugger')).toBe(answer === 'y');
  });

  test('with the same globals, settings and regular expression state, in the middle of a loop', async () => {
    const { pid, dir, output, closed } = await target(`const fs = require('fs');
let calls = 0;
Error.prepareStackTrace = () => calls++;
Error.stackTraceLimit = 3;
void performance;
const state = () => [Reflect.ownKeys(globalThis).length, RegExp.$1, Error.stackTraceLimit, String(Error.prepareStackTrace), calls, process.debugPort].join();
/(kept)/.test('kept');
const before = state();
${READY}
while (!fs.existsSync('stop'));
console.log(state() === before || [before, state()]);`);
    await attach(pid);
    writeFileSync(join(dir, 'stop'), '');
    expect(await closed).toEqual([0, null]);
    expect(output.stdout).toBe('ready\ntrue\n');
  });

  test('and its monitor tells nothing to a caller without the greeting', async () => {
    const { pid } = await target(IDLE, { flags: ['--require', dist('register')] });
    const socket = connect(await until(() => monitorSocketOf({ pid })));
    expect(await text(socket.end('guess\n'))).toBe('');
  });

  test('after Ctrl-C, and still reports', async () => {
    const victim = await target(IDLE);
    const { child, output, closed } = await watching(victim);
    const guards = descendantsOf(child.pid);
    process.kill(-child.pid, 'SIGINT');
    expect(await closed).toEqual([0, null]);
    expect(output.stdout).toContain('loopscope: ');
    expect(portsOf(victim.pid)).toEqual([]);
    expect([guards.length, guards.some(isRunning)]).toEqual([1, false]);
  });

  test('time after time', async () => {
    const { pid, child } = await target(`setInterval(() => {}, 1);\n${READY}`);
    for (let count = 0; count < 8; count++) expect((await attach(pid, ['--duration', '0.05'])).status).toBe(0);
    expect([child.signalCode, child.exitCode, portsOf(pid)]).toEqual([null, null, []]);
  });

  test('after it is killed itself', async () => {
    const victim = await target(IDLE);
    const { child } = await watching(victim);
    const guards = descendantsOf(child.pid);
    expect(portsOf(victim.pid)).toHaveLength(1);
    process.kill(-child.pid, 'SIGKILL');
    await until(() => !guards.some(isRunning));
    expect(portsOf(victim.pid)).toEqual([]);
  });

  test.each([
    ['that attach opened', [], 0],
    ['that was open before', ['--inspect=127.0.0.1:0'], 1],
  ])('with a debugger %s, where only the guard hangs up once attach is killed', async (_, flags, portsLeft) => {
    const victim = await target(IDLE, { flags });
    const { child, closed } = await watching(victim);
    await until(() => isProfiled(victim.pid));
    const [guard] = descendantsOf(child.pid);
    const [port] = portsOf(victim.pid);
    const clients = () => {
      const held = [...descriptorsOf(guard.pid).values()];
      return tcpSockets(victim.pid, false).filter(({ remote, link }) => remote.port === port && held.includes(link));
    };
    await until(() => clients().length > 0);
    process.kill(guard.pid, 'SIGSTOP');
    onTestFinished(() => isRunning(guard) && process.kill(guard.pid, 'SIGKILL'));
    child.kill('SIGKILL');
    await closed;
    expect([clients().length, isProfiled(victim.pid)]).toEqual([1, true]);
    process.kill(guard.pid, 'SIGCONT');
    await until(() => !isRunning(guard) && !isProfiled(victim.pid));
    expect([victim.child.signalCode, portsOf(victim.pid).length]).toEqual([null, portsLeft]);
  });

  test('after its guard is killed too', async () => {
    const victim = await target(IDLE);
    const { child } = await watching(victim);
    await until(() => isProfiled(victim.pid));
    // Node itself can crash if both die while it is answering, so its answers are waited for.
    child.kill('SIGSTOP');
    await until(() => statOf(child.pid).state === 'T');
    const { connection } = await connectToAny(listenersOf(victim.pid));
    await connection.main.post('Runtime.getIsolateId');
    connection.close();
    for (const { pid } of [...descendantsOf(child.pid), child]) process.kill(pid, 'SIGKILL');
    await until(() => portsOf(victim.pid).length === 0);
    expect(statOf(victim.pid), victim.output.stderr).toBeDefined();
  });

  test('when the port opens only after attach has ended', async () => {
    // The number of rounds is chosen so that the one call outlasts attach, however fast the machine is.
    const { pid, output } =
      await target(`const hash = (rounds) => require('crypto').pbkdf2Sync('', '', rounds, 8, 'sha1');
hash(1);
const before = process.cpuUsage();
hash(1e5);
const rounds = Math.round((1e5 * 4e6) / Math.max(5000, process.cpuUsage(before).user));
${IDLE}
hash(rounds);`);
    const { stdout, stderr, status } = await attach(pid);
    expect(stdout).toContain('a native call, computing');
    expect([status, stderr]).toEqual([0, expect.stringContaining('stays behind')]);
    await until(() => output.stderr.includes('Debugger attached') && portsOf(pid).length === 0);
  });

  test.each([
    ['by an option', IDLE, ['--inspect=127.0.0.1:0']],
    ['by the application', `require('inspector').open(0);${IDLE}`, []],
  ])('with a debugger that was opened %s still open', async (_, program, flags) => {
    const { pid } = await target(program, { flags });
    const before = portsOf(pid);
    expect((await attach(pid, ['--duration', '0.2'])).status).toBe(0);
    expect([before.length, portsOf(pid)]).toEqual([1, before]);
  });

  test('and lets it exit in the middle of the watch', async () => {
    const victim = await target(`process.stdin.on('data', () => process.exit(7));\n${READY}`);
    const { closed } = await watching(victim);
    victim.child.stdin.write('exit');
    expect(await victim.closed).toEqual([7, null]);
    expect(await closed).toEqual([0, null]);
  });
});
