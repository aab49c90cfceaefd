import { expect, onTestFinished, test, vi } from 'vitest';
import { createServer } from 'node:net';
import { once } from 'node:events';
import { Serving } from '../../../../src/monitor/host/serving.ts';
import { SERVING, SharedState, SLOT } from '../../../../src/monitor/shared-state.ts';
import { GroupState } from '../../../../src/monitor/watchdog/status/group-state.ts';
import { whyNotReady } from '../../../../src/monitor/watchdog/status/probes.ts';
import { freePort } from '../../../ports.mjs';
import { eventually, startApp } from './support.ts';

const world = vi.hoisted(() => ({ at: 1000, mayServe: false, meansToServe: false }));
vi.mock('../../../../src/monitor/clock.ts', () => ({ now: () => world.at }));
vi.mock('../../../../src/monitor/host/server-signs.ts', async (original) => ({
  ...(await original()),
  mayServe: () => world.mayServe,
  meansToServe: () => world.meansToServe,
}));

/** Real servers in this process, on a clock that the test moves. */
function watch(signs = {}) {
  Object.assign(world, { mayServe: false, meansToServe: false }, signs);
  const state = new SharedState();
  const serving = new Serving(state);
  onTestFinished(() => (serving.stop(), vi.unstubAllEnvs()));
  serving.beat();
  function after(ms) {
    world.at += ms;
    serving.beat();
    return SERVING[state.get(SLOT.serving)];
  }
  return { serving, after };
}

async function listen(port = 0) {
  const server = createServer().listen(port, '127.0.0.1');
  onTestFinished(() => once(server.close(), 'close'));
  await once(server, 'listening');
  return server;
}

test.each([
  [{}, ['undecided', 'working', 'working']],
  [{ mayServe: true }, ['starting', 'starting', 'working']],
  [{ mayServe: true, meansToServe: true }, ['starting', 'starting', 'starting']],
])('a process with no server and the signs %j', (signs, states) => {
  const { after } = watch(signs);
  expect([after(4000), after(2000), after(60_000)]).toEqual(states);
});

test.each([
  [false, 'working'],
  [true, 'starting'],
])('a worker that loads HTTP late, with a framework %s, is %s', (meansToServe, state) => {
  const { after } = watch();
  expect(after(6000)).toBe('working');
  Object.assign(world, { mayServe: true, meansToServe });
  expect([after(1000), after(60_000)]).toEqual([state, state]);
});

test.each(['PORT', 'readyPorts'])('with %s, only the server on that port counts', async (source) => {
  const port = await freePort();
  const { serving, after } = watch();
  if (source === 'PORT') vi.stubEnv('PORT', String(port));
  else serving.requirePorts([port]);
  await listen();
  expect(after(10_000)).toBe('starting');
  const application = await listen(port);
  expect(after(2000)).toBe('listening');
  await once(application.close(), 'close');
  expect(after(60_000)).toBe('closing');
});

test('a PORT that the application ignores only delays readiness', async () => {
  const { after } = watch({ mayServe: true, meansToServe: true });
  vi.stubEnv('PORT', '1');
  await listen();
  expect([after(1000), after(30_000)]).toEqual(['starting', 'listening']);
});

test("an exporter's server neither makes a process ready nor drains it", async () => {
  const { after } = watch({ mayServe: true });
  const exporter = (await listen()).unref();
  expect(after(10_000)).toBe('starting');
  await listen();
  exporter.close();
  expect(after(10)).toBe('listening');
});

test('looking for a free port is not serving', async () => {
  const { after } = watch();
  await freePort();
  expect(after(6000)).toBe('working');
});

const settings = { readyMaxBlockedMs: 3000, readyMaxDelayMs: 100 };
const calm = { primaryPid: null, blockedMs: 0, uptimeMs: 60_000, delay: { p50Ms: 0, maxMs: 0 } };
const worker = { serving: 'listening', primaryPid: 1 };
const hung = { blockedMs: 4000 };

test.each([
  ['one of two workers hung', [{}, { ...worker, ...hung }, worker], undefined],
  ['every worker hung', [{}, { ...worker, ...hung }], expect.stringContaining('process 2 has been stuck')],
  ['the primary hung', [hung, worker], expect.stringContaining('process 1 has been stuck')],
  ['a hung helper', [{ serving: 'listening' }, { serving: 'working', ...hung }], undefined],
  ['a hung queue worker', [{ serving: 'working', ...hung }], expect.stringContaining('stuck')],
  ['a launcher whose server is starting', [{ serving: 'working' }, {}], 'not listening yet'],
  ['a launcher whose server is closing', [{ serving: 'working' }, { serving: 'closing' }], 'draining'],
  ['a lasting delay', [{ serving: 'listening', delay: { p50Ms: 200, maxMs: 500 } }], 'overloaded'],
  [
    'one stall just after the start',
    [{ serving: 'listening', uptimeMs: 1200, delay: { p50Ms: 300, maxMs: 900 } }],
    undefined,
  ],
])('readiness with %s', (_, members, reason) => {
  const processes = members.map((each, index) => ({ ...calm, serving: 'starting', pid: index + 1, ...each }));
  const group = new GroupState();
  for (const snapshot of processes) group.receive(snapshot, { type: 'snapshot', snapshot }, 0);
  group.remember(processes);
  expect(whyNotReady(processes, group, settings)).toEqual(reason);
});

test.each([
  ['by default', {}],
  ['when told that it has no port', { LOOPSCOPE_READY_PORTS: 'none', PORT: '3000' }],
])('a real queue worker becomes ready %s', async (_, env) => {
  const app = await startApp(env, [
    '--require',
    'loopscope/register',
    'test/monitor/watchdog/status/fixtures/worker.cjs',
  ]);
  await eventually(async () => expect((await app.status('/ready')).text).toBe('ok\n'));
});
