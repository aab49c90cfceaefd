import { expect, test } from 'vitest';
import { loopscope } from '../../support.ts';
import { project } from '../support.ts';

const PRELUDE = `const { EventEmitter, on, once } = process.getBuiltinModule('events'), { setTimeout: sleep } = process.getBuiltinModule('timers/promises'), events = new EventEmitter();`;

/** The program's first line is line 2. */
function run(program, name = 'job.cjs', flags = []) {
  const dir = project({ [name]: `${PRELUDE}\n${program}` });
  return loopscope(['run', '--', process.execPath, ...flags, name], { cwd: dir });
}

const STUCK = {
  'an event that had already fired': [
    `async function main() {
  events.emit('ready');
  await once(events, 'ready');
  console.log('done');
}
main();`,
    'main() waited at job.cjs:4.',
  ],
  'a callback that is never called, under other functions': [
    `const read = () => new Promise(() => {});
async function load() {
  return (await read()).rows;
}
async function migrate() {
  await Promise.all([load(), sleep(20).then(() => {})]);
}
migrate().catch(console.error);`,
    'migrate() waited at job.cjs:7, for load() at job.cjs:4.',
  ],
  'an await after a great many others': [
    `(async () => {
  for (let count = 0; count < 200000; count++) await null;
  await new Promise(() => {});
})();`,
    'an async function waited at job.cjs:4.',
  ],
  'a promise that several functions wait for': [
    `const connected = new Promise(() => {}), connect = () => connected;
async function save() {
  return { link: await connect() };
}
save();
save();`,
    'save() waited at job.cjs:4.',
  ],
  'a wait that was collected as garbage long before the end': [
    `async function main() {
  await new Promise(() => {});
}
main();
let turns = 0;
const timer = setInterval(() => (++turns > 12 ? clearInterval(timer) : turns > 9 && gc()), 100);`,
    'main() waited at job.cjs:3.',
  ],
  'a job inside the loop of a worker': [
    `async function consume(jobs) {
  while (jobs.length > 0) {
    await sleep(1);
    await jobs.pop()();
  }
}
consume([() => new Promise(() => {})]);`,
    'consume() waited at job.cjs:5.',
  ],
  'the program, though a helper finished later': [
    `async function announce() {
  await sleep(20);
  events.emit('redy');
}
async function sync() {
  await once(events, 'ready');
}
announce();
sync();`,
    'sync() waited at job.cjs:7.',
  ],
};

test.each(Object.entries(STUCK))('a silent exit is explained: %s', async (_, [program, expected]) => {
  const { stderr, status } = await run(program, 'job.cjs', ['--expose-gc']);
  expect(stderr.match(/(?<=The process exited while ).*/g), stderr).toEqual([expected]);
  expect(status).toBe(0);
});

test('a top-level await keeps its exit status, and names the await under it', async () => {
  const { stderr, status } = await run(
    `async function connect() {\n  await once(events, 'open');\n}\nawait connect();`,
    'job.mjs',
  );
  expect(stderr).toContain('exited while the top level waited at job.mjs:5, for connect() at job.mjs:3.');
  expect(status).toBe(13);
});

const MEANT = {
  'a promise that nothing awaits': `const stopped = new Promise(() => {});\nstopped.then(() => console.log('bye'));`,
  'the loser of a race': `async function cancelled() {
  await once(events, 'cancel');
  throw new Error('cancelled');
}
async function main() {
  await Promise.race([cancelled(), sleep(700)]);
  gc();
}
main();`,
  'a race against a promise that never settles': `async function main() {
  await Promise.race([new Promise(() => {}), sleep(700)]);
  setTimeout(gc, 20);
}
main();`,
  'a consumer that waits for more work': `async function consume() {
  for await (const [job] of on(events, 'job')) console.log(job);
}
consume();
events.emit('job', 1);`,
  'a loop that waits for its next job': `(async () => {
  while (true) {
    const [job] = await once(events, 'job');
    console.log(job);
  }
})();
events.emit('job', 1);`,
  'a wait for a signal': `async function shutDown() {\n  await once(process, 'SIGTERM');\n  console.log('bye');\n}\nshutDown();`,
  'a background task that the program left behind': `async function reportErrors() {
  const [error] = await once(events, 'failed');
  console.log(error);
}
async function work() {
  reportErrors();
  await sleep(10);
}
work();`,
  'an exit that the program asked for': `async function main() {\n  await sleep(60000);\n}\nmain();\nsetTimeout(() => process.exit(), 20);`,
  'a wait that a beforeExit listener ends': `async function main() {\n  await once(events, 'go');\n}\nmain();\nprocess.once('beforeExit', () => events.emit('go'));`,
};

test.each(Object.entries(MEANT))('there is no alarm for %s', async (_, program) => {
  const { stderr, status } = await run(program, 'job.cjs', ['--expose-gc']);
  expect(stderr).toContain('loopscope: ');
  expect(stderr).not.toContain('exited while');
  expect(status).toBe(0);
});

test('a rejection that nothing handles still ends the program, though its promise was looked at', async () => {
  const { stderr, status } = await run(`sleep(700).then(() => {\n  throw new Error('unhandled');\n}).then(() => {});`);
  expect(stderr).toContain('Error: unhandled');
  expect(status).toBe(1);
});
