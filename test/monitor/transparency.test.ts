import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dist, node, scratchDir } from '../support.ts';
import { project, spin } from './support.ts';

const later = (code) => `setTimeout(() => { ${code} }, 100);`;

const HOSTS = {
  'ends at once': 'console.log("done")',
  'ends by itself': later('process.once("beforeExit", () => console.log("beforeExit"))'),
  'exits under --inspect': [later('process.exit(3)'), '--inspect=127.0.0.1:0', '--inspect-publish-uid=http'],
  throws: later('throw new Error("planted")'),
  'throws from its own handler': later(
    'process.on("uncaughtException", (error) => { throw error; }); throw new Error("planted")',
  ),
  'signals itself': later('process.kill(process.pid, "SIGTERM"); setInterval(() => {}, 100)'),
  'survives its own signal': later(`process.kill(process.pid, "SIGCONT"); ${later('console.log("alive")')}`),
  'removes exit listeners': later('process.removeAllListeners("exit")'),
  'orders its queues': 'Promise.resolve().then(() => console.log("promise")); process.nextTick(console.log, "tick")',
  'times out a script': later(
    'try { vm.runInThisContext("for (;;);", { timeout: 900 }) } catch (error) { console.log(error.code) }',
  ),
  'formats its own stacks': later(
    `Error.prepareStackTrace = () => fs.writeSync(1, "called"); fs.stat(".", () => {}); ${spin(200)}`,
  ),
  'prints a promise': later('console.log(Promise.resolve(1))'),
  'keeps context': `const store = new async_hooks.AsyncLocalStorage(); store.run(7, async () => { await null; ${later('console.log(store.getStore())')} })`,
  'lists what holds it open': later('console.log(process.getActiveResourcesInfo(), Object.keys(globalThis).length)'),
  'ends a worker':
    'const worker = new worker_threads.Worker("for (;;);", { eval: true }); setTimeout(() => worker.terminate().then(console.log), 400)',
};

test.for(Object.entries(HOSTS))('a host that %s behaves the same when watched', async ([, host]) => {
  const [code, ...flags] = [host].flat();
  const cwd = scratchDir();
  const json = `${cwd}/recording.ndjson`;
  writeFileSync(json, '');
  const env = { LOOPSCOPE_JSON: json, LOOPSCOPE_RUN: JSON.stringify({ json }) };
  const behaviour = async (...preload) => {
    const result = await node([...flags, ...preload, '-e', code], { cwd, env });
    return { ...result, stderr: result.stderr.replaceAll(/^\s+at .*\n/gm, '') };
  };
  const [bare, ...watched] = await Promise.all([
    behaviour(),
    behaviour('-r', dist('register')),
    behaviour('-r', dist('run-preload')),
  ]);
  expect(watched).toEqual([bare, bare]);
});

test('hearing from the watchdog does not make the host load fetch', async () => {
  const cwd = project({
    'app.cjs': `const open = setInterval(() => {}, 1000);
      require('loopscope').monitor().on('finding', () => {
        clearInterval(open);
        console.log(/undici/.test(process.moduleLoadList));
      });
      ${later(spin(200))}`,
  });
  expect((await node(['app.cjs'], { cwd })).stdout).toMatch(/^(?:false\n)+$/);
});
