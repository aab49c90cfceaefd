import { expect, test } from 'vitest';
import { node } from '../support.ts';
import { bareAndWatched } from './differential.ts';
import { project, spin } from './support.ts';

const later = (code) => `setTimeout(() => { ${code} }, 100);`;

const PAUSE = `const session = new (require("node:inspector").Session)(); session.connect();
  session.on("Debugger.paused", () => session.post("Debugger.resume")); session.post("Debugger.enable");
  setTimeout(() => { debugger; session.disconnect(); console.log("resumed"); }, 100);`;

const HOSTS = {
  'pauses and resumes itself': PAUSE,
  'has a worker that pauses and resumes itself': `new worker_threads.Worker(${JSON.stringify(PAUSE)}, { eval: true })`,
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
  'has as many listeners as Node allows, and then one more': `process.removeAllListeners("warning");
    process.on("warning", ({ name, type }) => console.log(name, type));
    const listen = () => ["exit", "beforeExit"].forEach((event) => process.on(event, () => {}));
    for (let count = 0; count < 10; count++) listen();
    ${later('console.log("the eleventh"); listen()')}`,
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
  'listens for workers': 'process.on("worker", () => console.log("worker")); setTimeout(() => {}, 100)',
  'listens for SIGPROF for a while': `let heard = 0; const hear = () => heard++; process.on("SIGPROF", hear);
    setTimeout(() => { process.off("SIGPROF", hear); ${spin(200)} console.log(heard); }, 300)`,
  'uses every console method': `console.group("a"); console.table([{ a: 1 }]); console.dir({ b: { c: 1 } }, { depth: 0 });
    console.assert(false, "x"); console.groupEnd(); console.count(); console.trace("t"); console.error("%d", 5);
    console.log(console.log.name, console.log.length, String(console.log), Object.keys(console))`,
  'reads its console through the inspector': `const { log } = console; const session = new inspector.Session(); session.connect();
    session.on("Runtime.consoleAPICalled", ({ params }) => fs.writeSync(1, "heard " + params.args[0].value));
    session.post("Runtime.enable"); log("one"); console.warn("two")`,
  'writes more than a pipe holds at once': later('console.error(fs.writeSync(1, Buffer.alloc(3e6, 97)))'),
  'sizes the pool late': `setTimeout(() => {
    process.env.UV_THREADPOOL_SIZE = "1";
    crypto_.pbkdf2("a", "b", 400000, 64, "sha512", () => console.log("first in, first out"));
    fs.stat(".", () => console.log("waited"));
  }, 3500); const crypto_ = require("node:crypto");`,
  'ends a worker':
    'const worker = new worker_threads.Worker("for (;;);", { eval: true }); setTimeout(() => worker.terminate().then(console.log), 400)',
};

test.for(Object.entries(HOSTS))('a host that %s behaves the same when watched', async ([, host]) => {
  const [code, ...flags] = [host].flat();
  const { bare, watched } = await bareAndWatched([...flags, '-e', code]);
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
