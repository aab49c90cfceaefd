import { once } from 'node:events';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { node, root, startNode } from '../support.ts';
import { marked, project, spin, until } from './support.ts';

const WATCH = `const watch = require('loopscope').monitor({ thresholdMs: 150 });
  watch.on('finding', ({ kind, phase, ongoing, culprit }) => kind === 'paused' || phase === 'main' || ongoing || console.log(JSON.stringify(culprit)));`;
const installed = (name) => `require(${JSON.stringify(join(root, 'node_modules', name))})`;

test.for([
  ['before', (fake) => `${fake}\n${WATCH}`],
  ['after', (fake) => `${WATCH}\n${fake}`],
])('fake timers installed %s the monitor neither fool it nor hold its timers', async ([, inOrder]) => {
  const dir = project({
    'app.cjs': `const [realTimeout, realNow] = [setTimeout, Date.now];
      ${inOrder(`const clock = ${installed('@sinonjs/fake-timers')}.install({ toNotFake: ['nextTick', 'queueMicrotask'] });`)}
      clock.tick(3_600_000);
      realTimeout(() => {
        ${spin(400).replaceAll('Date.now', 'realNow')} // CULPRIT
        realTimeout(() => console.log(clock.countTimers()), 300);
      }, 300);`,
  });
  const { stdout } = await node(['app.cjs'], { cwd: dir });
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toHaveLength(2);
  expect(lines).toEqual(expect.arrayContaining([0, expect.objectContaining(marked(join(dir, 'app.cjs')))]));
});

test('an attached debugger can take its own profile, and the monitor still names the line', async () => {
  const dir = project({
    'app.cjs': `${WATCH}
      process.stdin.once('data', () => {
        ${spin(400)} // CULPRIT
      });`,
  });
  const { child, output, closed } = startNode(['--inspect=127.0.0.1:0', 'app.cjs'], { cwd: dir });
  const socket = new WebSocket((await until(() => /ws:\S+\n/.exec(output.stderr)))[0].trim());
  const replies = new Map();
  socket.on('message', (text) => replies.set(JSON.parse(text).id, JSON.parse(text).result));
  await once(socket, 'open');
  const send = (method, id) => {
    socket.send(JSON.stringify({ id, method }));
    return until(() => replies.get(id));
  };
  for (const [id, method] of ['Debugger.enable', 'Profiler.enable', 'Profiler.start'].entries()) await send(method, id);
  child.stdin.write('go');
  await until(() => output.stdout.includes('"line":4'));
  const { profile } = await send('Profiler.stop', 9);
  expect(profile.nodes.some(({ callFrame }) => callFrame.url.endsWith('app.cjs'))).toBe(true);
  socket.close();
  child.stdin.end();
  expect(await closed).toEqual([0, null]);
});

test('a simulation runs beside the monitor, each on its own clock', async () => {
  const dir = project({
    'app.cjs': `${WATCH}
      require('loopscope/sim').simulate(() => new Promise((resolve) => setTimeout(resolve, 86_400_000, 'a day'))).then((value) => {
        setTimeout(() => console.log(value, watch.stats().maxDelayMs < 60_000), 50);
      });`,
  });
  expect((await node(['app.cjs'], { cwd: dir })).stdout).toContain('a day true');
});
