import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { label } from '../../../src/monitor/host/label.ts';
import { dist, node, root, startNode } from '../../support.ts';
import { marked, project, record, spin, until } from '../support.ts';

const register = ['--require', dist('register')];
const findingsIn = (stderr) => (stderr.match(/^\{.*"type":"finding".*\}$/gm) ?? []).map((line) => JSON.parse(line));

/** A driver that parses each answer, slowly, in the callback of its one long-lived socket. */
const DRIVER = `const net = require('node:net');
const server = net.createServer((socket) => socket.unref().pipe(socket)).listen(0, '127.0.0.1').unref();
const waiting = [];
let socket;
exports.connect = () => new Promise((resolve) => server.on('listening', () => {
  socket = net.connect(server.address().port, '127.0.0.1', resolve).on('data', function parse(rows) {
    if (rows.includes('many')) ${spin(300)}
    waiting.shift()();
  });
}));
exports.query = (rows, callback) => {
  if (!callback) return new Promise((resolve) => exports.query(rows, resolve));
  waiting.push(callback);
  socket.write(rows);
};
exports.later = async () => { await null; await new Promise(setImmediate); ${spin(300)} };
exports.hang = async () => { await new Promise(setImmediate); for (;;); };
exports.flood = async (count) => { await Promise.all(Array.from({ length: count }, async () => { await null; })); ${spin(300)} };`;

const withDriver = (script) =>
  project({ 'app.cjs': `const db = require('driver');\n${script}`, 'node_modules/driver/index.js': DRIVER });

test.for([
  ['an awaited query on a shared socket', "await db.query('few');\nawait db.query('many'); // CULPRIT"],
  [
    'a query with a callback',
    "await db.query('few');\nawait new Promise((done) => {\ndb.query('many', done); // CULPRIT\n});",
  ],
  ['work after several awaits in a package', "await db.query('few');\nawait db.later(); // CULPRIT"],
  ['work after a flood of promises', 'await db.flood(20000); // CULPRIT'],
  [
    'the call after a long loop of others',
    "for (let i = 0; i < 100; i++) await db.query('few');\nawait db.later(); // CULPRIT",
  ],
])('%s is charged to the line that asked for it', async ([, body]) => {
  const dir = withDriver(`db.connect().then(() => setTimeout(async () => {\n${body}\nprocess.exit();\n}, 300));`);
  const { findings } = await record(dir, ['app.cjs']);
  expect(findings[0].caller).toMatchObject(marked(join(dir, 'app.cjs')));
});

test("an application that is built to dist/index.cjs is not taken for loopscope's own file", async () => {
  const dir = project({
    'dist/index.cjs':
      "setTimeout(async () => {\nawait require('driver').later(); // CULPRIT\n}, 300);\nrequire('driver');",
    'node_modules/driver/index.js': DRIVER,
  });
  const { findings } = await record(dir, ['dist/index.cjs']);
  expect(findings[0].caller).toMatchObject(marked(join(dir, 'dist/index.cjs')));
});

test('while callbacks are followed, a hang inside a package names the line that asked for the work', async () => {
  const dir = withDriver('setTimeout(async () => {\nawait db.hang(); // CULPRIT\n}, 300);');
  const { output } = startNode([...register, 'app.cjs'], { cwd: dir, env: { LOOPSCOPE_ROUTES: '1' } });
  const hang = () =>
    findingsIn(output.stderr).find(({ ongoing, culprit }) => ongoing && culprit?.function.includes('hang'));
  await until(hang);
  expect(hang().caller).toMatchObject(marked(join(dir, 'app.cjs')));
});

test('under register with no option, a repeated stall names its route and its caller', async () => {
  const dir = withDriver(`const server = require('node:http').createServer(async (request, response) => {
  await db.query('many'); // CULPRIT
  response.end();
});
db.connect().then(() => server.listen(0, '127.0.0.1', function ask() {
  setTimeout(() => require('node:http').get({ port: server.address().port, host: '127.0.0.1', path: '/export' }, ask), 300);
}));`);
  const { output } = startNode([...register, 'app.cjs'], { cwd: dir });
  // On a loaded machine, reading the first request can be a stall of its own.
  const inDriver = () => findingsIn(output.stderr).find(({ route, culprit }) => route && culprit?.function === 'parse');
  await until(inDriver);
  expect(inDriver()).toMatchObject({ route: 'GET /export', caller: marked(join(dir, 'app.cjs')) });
});

test('a busy server names the route and the caller of a rare stall, and charges it to no other', async () => {
  const dir = withDriver(`const http = require('node:http');
const server = http.createServer(async (request, response) => {
  if (request.url === '/export') {
    await new Promise((done) => request.resume().on('end', done));
    await new Promise((done) => db.query('many', done)); // CULPRIT
  }
  response.end();
});
const agent = new http.Agent({ keepAlive: true });
const ask = (path, then) => http.request({ agent, port: server.address().port, host: '127.0.0.1', method: 'POST', path },
  (answer) => answer.resume().on('end', then)).end('body');
const flood = () => ask('/cheap', flood);
const exportLater = () => setTimeout(ask, 1200, '/export', exportLater);
db.connect().then(() => server.listen(0, '127.0.0.1', () => { flood(); flood(); exportLater(); }));`);
  const { output } = startNode([...register, 'app.cjs'], { cwd: dir });
  const named = () => findingsIn(output.stderr).filter(({ route, culprit }) => route && culprit?.function === 'parse');
  await until(() => named().some(({ caller }) => caller));
  for (const { route, caller } of named()) {
    expect(route).toBe('POST /export');
    if (caller) expect(caller).toMatchObject(marked(join(dir, 'app.cjs')));
  }
});

test.for([
  ['its request', 'for (;;);', { route: 'GET /reports' }],
  ['its request, in a microtask', 'await null; for (;;);', { route: 'GET /reports' }],
  [
    'its label',
    "setImmediate(() => require('loopscope').label('보고서 job', () => { for (;;); }));",
    { route: '보고서 job' },
  ],
  [
    'the requests in flight, after a wait',
    'await new Promise(setImmediate); for (;;);',
    { route: null, inFlight: ['GET /reports'] },
  ],
])('under register with no option, a hang names %s', async ([, body, expected]) => {
  const dir = project({
    'app.cjs': `const http = require('node:http');
const server = http.createServer(async () => { ${body} }).listen(0, '127.0.0.1', () =>
  setTimeout(() => http.get({ port: server.address().port, host: '127.0.0.1', path: '/reports' }), 100));`,
  });
  const { output } = startNode([...register, 'app.cjs'], { cwd: dir });
  const hang = () => findingsIn(output.stderr).find(({ ongoing, culprit }) => ongoing && culprit?.line === 2);
  await until(hang);
  expect(hang()).toMatchObject(expected);
});

test('a label follows its work across awaits, and the line inside it is still named', async () => {
  const dir = project({
    'app.cjs': `const { label } = require('loopscope');
setTimeout(async () => {
  label('at once', function first() { ${spin(400)} }); // FIRST
  await label('later', async function second() {
    await new Promise((resolve) => setTimeout(resolve, 50));
    ${spin(200)} // SECOND
  });
}, 100);`,
  });
  const { findings } = await record(dir, ['app.cjs']);
  for (const [route, marker] of [
    ['at once', 'FIRST'],
    ['later', 'SECOND'],
  ])
    expect(findings.find((finding) => finding.route === route).culprit).toMatchObject(
      marked(join(dir, 'app.cjs'), marker),
    );
});

test('a mounted router keeps its name after its handler has called next', async () => {
  const { findings } = await record(
    project({
      'app.cjs': `const express = require(${JSON.stringify(join(root, 'node_modules/express'))});
const slow = (request, response, next) => setTimeout(() => { ${spin(200)} next(); }, 20);
const app = express().use('/shops/:shop', express.Router().get('/orders', slow)).use((request, response) => response.end());
const server = app.listen(0, '127.0.0.1', () => require('node:http').get(
  { port: server.address().port, host: '127.0.0.1', path: '/shops/corner/orders' }, () => setTimeout(process.exit, 50)));`,
    }),
    ['app.cjs'],
  );
  expect(findings.map(({ route }) => route)).toContain('GET /shops/:shop/orders');
});

test('label refuses anything but a name and a function', () => {
  expect(label('sum', () => 3)).toBe(3);
  for (const args of [[() => {}], ['', () => {}], ['job']])
    expect(() => label(...args)).toThrow(expect.objectContaining({ code: 'LOOPSCOPE_BAD_OPTION' }));
});

const HOSTS = {
  'labels work that returns, throws and rejects': `const { label } = require('loopscope');
    process.on('unhandledRejection', (error) => console.log('unhandled', error.message));
    const special = Object.assign(Promise.resolve(1), { cancel() {} });
    console.log(label('a', () => 1), label('b', () => special) === special);
    try { label('c', () => { throw new Error('thrown'); }); } catch (error) { console.log(error.message); }
    label('d', async () => { throw new Error('rejected'); });`,
  'overflows its stack while it makes promises and timers': `const dive = () => { Promise.resolve(); clearTimeout(setTimeout(dive)); dive(); };
    setTimeout(() => { try { dive(); } catch (error) { console.log(error.name); process.exit(); } }, 0);`,
  'guards its stack settings': `for (const name of ['prepareStackTrace', 'stackTraceLimit'])
      Object.defineProperty(Error, name, { get: () => undefined, set: () => console.log('set', name) });
    setTimeout(async () => { await null; setImmediate(() => console.log('done')); });`,
  'drops requests, receivers and results that cached promises and sockets once served': `const http = require('node:http');
    const refs = []; const kept = [];
    class Handler { big = {}; async handle(request, response) {
      refs.push(new WeakRef(this), new WeakRef(request), new WeakRef(response));
      kept.push(new Promise(Function.prototype), setTimeout(Function.prototype, 1e6).unref());
      await null; response.end();
    } }
    const server = http.createServer((request, response) => new Handler().handle(request, response)).listen(0, '127.0.0.1', async () => {
      for (let i = 0; i < 5; i++) await new Promise((done) =>
        http.get({ port: server.address().port, host: '127.0.0.1', agent: false }, (r) => r.resume().on('close', done)));
      server.close();
      for (let i = 0; i < 100 && refs.some((ref) => ref.deref()); i++) { await new Promise((done) => setTimeout(done, 50)); gc(); }
      console.log(refs.filter((ref) => ref.deref()).length, kept.length);
    });`,
};

test.for(Object.entries(HOSTS))('a host that %s behaves the same when followed', async ([, code]) => {
  const run = async (flags) => {
    const env = { LOOPSCOPE_ROUTES: '1', LOOPSCOPE_THRESHOLD_MS: '60000' };
    const dir = project({ 'app.cjs': code });
    return node(['--expose-gc', ...flags, 'app.cjs'], { cwd: dir, env });
  };
  const bare = await run([]);
  expect(bare).toMatchObject({ status: 0, stdout: expect.stringMatching(/\S/) });
  expect(await run(register)).toEqual(bare);
});

test('stopping the monitor puts back what following replaced', async () => {
  const { stdout } = await node([
    '-e',
    `const net = require('node:net'); const before = net.Socket.prototype._unrefTimer;
    const watch = require('loopscope').monitor({ routes: true });
    const server = net.createServer((socket) => socket.destroy()).listen(0, '127.0.0.1', () =>
      net.connect(server.address().port, '127.0.0.1').on('close', () => {
        console.log(net.Socket.prototype._unrefTimer === before);
        watch.stop();
        console.log(net.Socket.prototype._unrefTimer === before);
        server.close();
      }));`,
  ]);
  expect(stdout).toBe('false\ntrue\n');
});

test("the manual's example of a label runs", async () => {
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync(join(root, 'docs/slow-requests.md'), 'utf8'));
  expect(await node([...register, '--input-type=module', '-e', code])).toMatchObject({ status: 0, stdout: '3\n' });
});
