import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { dist, startNode } from '../support.ts';
import { marked, project, readRecording, spin, until } from './support.ts';

function watch(code, env = {}) {
  const dir = project({ 'app.cjs': code });
  const file = join(dir, 'recording.ndjson');
  const host = startNode(['--require', dist('register'), 'app.cjs'], {
    cwd: dir,
    env: { LOOPSCOPE_JSON: file, ...env },
  });
  return {
    ...host,
    script: join(dir, 'app.cjs'),
    findings: () => readRecording(file).findings.filter(({ phase }) => phase !== 'main'),
  };
}

const HANGS = {
  'an endless loop': [{ kind: 'block', phase: 'timers' }, 'setTimeout(() => {\n for (;;); // CULPRIT\n}, 50);'],
  'an endless chain of ticks': [
    { kind: 'starvation', queue: 'nextTick' },
    'function again() {\n process.nextTick(again); // CULPRIT\n}\nsetTimeout(again, 50);',
  ],
  'an endless loop in a worker': [
    { kind: 'block', threadId: 2 },
    `const { Worker, isMainThread } = require('node:worker_threads');
     if (isMainThread) new Worker(__filename);
     else setTimeout(() => {
       for (;;); // CULPRIT
     }, 300);`,
  ],
};

test.for(Object.entries(HANGS))('%s is on record before SIGKILL', async ([, [expected, code]]) => {
  const { child, closed, findings, script } = watch(code);
  await until(() => findings().some(({ culprit }) => culprit));
  child.kill('SIGKILL');
  await closed;
  expect(findings().find(({ culprit }) => culprit)).toMatchObject({
    ...expected,
    ongoing: true,
    culprit: marked(script),
  });
});

test('a hang names the request that is running', async () => {
  const { findings } = watch(
    `const server = require('node:http').createServer(() => { for (;;); }).listen(0, '127.0.0.1', () => {
      setTimeout(() => require('node:http').get({ host: '127.0.0.1', port: server.address().port, path: '/orders/42?key=1' }), 50);
    });`,
    { LOOPSCOPE_ROUTES: '1' },
  );
  expect(await until(() => findings().find(({ culprit }) => culprit))).toMatchObject({
    route: 'GET /orders/:id',
    phase: 'poll',
  });
});

test('a hang names a request that many others have overtaken', async () => {
  const { findings } = watch(
    `const http = require('node:http');
     const get = (path) => new Promise((done) =>
       http.get({ host: '127.0.0.1', port: server.address().port, path }, (reply) => reply.resume().on('end', done)));
     const server = http.createServer(async (request, response) => {
       if (request.url !== '/slow') return response.end();
       for (let i = 0; i < 300; i++) await get('/quick');
       for (;;);
     }).listen(0, '127.0.0.1', () => get('/slow'));`,
    { LOOPSCOPE_ROUTES: '1', LOOPSCOPE_THRESHOLD_MS: '500' },
  );
  expect(await until(() => findings().find(({ culprit }) => culprit))).toMatchObject({ route: 'GET /slow' });
});

test('a hang that ends replaces its own report', async () => {
  const { findings, closed } = watch(`setTimeout(() => {
    while (!require('node:fs').readFileSync(process.env.LOOPSCOPE_JSON, 'utf8').includes('"ongoing":true'));
  }, 50);`);
  await closed;
  expect(findings().filter(({ kind }) => kind !== 'paused')).toMatchObject([{ ongoing: false, phase: 'timers' }]);
});

test('a suspended process blames no code, even in the middle of a callback', async () => {
  const { child, output, findings } = watch(
    `function work() { for (const end = Date.now() + 4; Date.now() < end; ); setImmediate(work); }
     setTimeout(() => { console.log('ready'); work(); }, 200);`,
    { LOOPSCOPE_THRESHOLD_MS: '250' },
  );
  await until(() => output.stdout);
  child.kill('SIGSTOP');
  await sleep(900);
  child.kill('SIGCONT');
  await until(() => findings().length > 0);
  expect(findings()).toMatchObject([{ kind: 'paused', culprit: null, ongoing: false }]);
});

/** Holds the only pool thread until `release()`, once the recording has the wait and its line. */
const withPoolHeld = (then) => `const fs = require('node:fs');
  require('node:child_process').execFileSync('mkfifo', ['pipe']);
  const recorded = (text) => fs.readFileSync(process.env.LOOPSCOPE_JSON, 'utf8').split('\\n')
    .some((line) => line.includes('"kind":"pool"') && line.includes(text));
  const release = () => fs.openSync('pipe', 'w');
  setTimeout(() => {
    fs.open('pipe', 'r', () => {}); // CULPRIT
    const timer = setInterval(() => {
      if (!recorded('"ongoing":true')) return;
      clearInterval(timer);
      ${then}
    }, 20);
  }, 50);`;

const POOL_ENDINGS = {
  'the host is too busy to be asked': `release(); while (!recorded('"ongoing":false'));`,
  // The pool comes free while the watchdog is asking about the wait, which it does by reading this variable.
  'the process is leaving': `process.env = new Proxy(process.env, { get(env, name) {
      if (name === 'UV_THREADPOOL_SIZE') { release(); ${spin(100)} }
      return env[name];
    } });
    process.exit();`,
};

test.skipIf(process.platform === 'win32').for(Object.entries(POOL_ENDINGS))(
  'a full pool keeps its line if it comes free while %s',
  async ([, ending]) => {
    const { closed, findings, script } = watch(withPoolHeld(ending), {
      LOOPSCOPE_ROUTES: '1',
      UV_THREADPOOL_SIZE: '1',
    });
    await closed;
    expect(findings().filter(({ kind }) => kind === 'pool')).toMatchObject([
      { ongoing: false, culprit: marked(script), pool: { threads: 1 } },
    ]);
  },
);
