// Rules that the corpus does not reach. Each script has one output, so real Node is asked for it.
import { expect, test } from 'vitest';
import { node } from '../support.ts';
import { explain, explainFile, scriptOf } from './support.ts';

const SAME_AS_NODE = {
  'an unsettled top-level await': {
    'a.mjs': "process.on('exit', () => console.log('exit')); await new Promise(() => {});",
  },
  'process.exit in a callback':
    "setImmediate(() => { process.nextTick(console.log, 'tick'); process.exit(4); }); process.on('exit', console.log);",
  'writes to the descriptor': "console.log('a'); require('node:fs').writeSync(1, 'b\\n'); process.stdout.write('c');",
  'a port made in a pool callback waits for the next poll': `
    require('node:fs').stat('.', () => {
      const { port1, port2 } = new MessageChannel();
      port2.once('message', () => { console.log('message'); port2.close(); });
      port1.on('close', () => console.log('peer closed')).postMessage(0);
      setImmediate(() => console.log('immediate'));
    });`,
  'the other end of a port closes an iteration later': `
    const { port1, port2 } = new MessageChannel();
    port2.on('message', () => { port1.close(); setImmediate(() => setImmediate(() => console.log('next check'))); });
    port2.on('close', () => console.log('other end closed'));
    port1.on('close', () => console.log('closed')).postMessage(0);`,
  'the drain after a handled throw in poll': `
    process.on('uncaughtException', () => {});
    require('node:fs').stat('.', () => { setImmediate(console.log, 'immediate'); process.nextTick(console.log, 'tick'); throw 1; });`,
  'the queues that a throw leaves, when the next callback ends a real job': `
    const jobs = [(f) => require('node:crypto').randomBytes(8, f), (f) => require('node:dns').lookup('localhost', f)];
    process.on('uncaughtException', () => {});
    const fail = (job) => job && setTimeout(() => process.nextTick(() => {
      queueMicrotask(() => console.log('microtask'));
      job(() => { console.log('job'); fail(jobs.shift()); });
      for (const end = Date.now() + 200; Date.now() < end; );
      throw 1;
    }), 10);
    fail(jobs.shift());`,
  'a throw from the last drain of a phase': `
    process.on('uncaughtException', () => {});
    const fail = (name, next) => process.nextTick(() => {
      queueMicrotask(() => console.log('microtask after', name));
      setImmediate(() => { console.log('immediate after', name); next?.(); });
      throw 1;
    });
    fail('the script', () => setTimeout(() => fail('a timer', () => setTimeout(() => setImmediate(fail, 'an immediate'), 20)), 20));`,
  'a transferred port and receiveMessageOnPort': `
    const { receiveMessageOnPort } = require('node:worker_threads');
    const [outer, inner] = [new MessageChannel(), new MessageChannel()];
    inner.port1.postMessage('first'); inner.port1.postMessage('second');
    outer.port2.onmessage = ({ ports: [port] }) => {
      console.log(receiveMessageOnPort(port).message);
      port.once('message', (text) => { console.log(text); port.close(); outer.port1.close(); });
    };
    outer.port1.postMessage(null, [inner.port2]);`,
  'a broadcast channel': `
    const [a, b] = [new BroadcastChannel('x'), new BroadcastChannel('x')];
    b.onmessage = ({ data }) => { console.log(data); a.close(); b.close(); };
    a.postMessage('heard');`,
  'a worker that prints, fails and exits': `
    const worker = new (require('node:worker_threads').Worker)("throw new Error('lost')", { eval: true });
    worker.on('error', ({ message }) => console.log(message)).on('exit', console.log);`,
  'a terminated worker': `
    const worker = new (require('node:worker_threads').Worker)('setInterval(() => {}, 1000)', { eval: true });
    worker.on('online', () => worker.terminate().then(console.log));`,
  'async context across timers': `
    const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    storage.run('kept', () => setTimeout(() => setImmediate(() => console.log(storage.getStore()))));`,
  'the store that an uncaught exception sees': `
    const storage = new (require('node:async_hooks').AsyncLocalStorage)();
    const net = require('node:net');
    const fail = () => { throw 1; };
    const steps = {
      timer: () => setTimeout(fail),
      immediate: () => setImmediate(fail),
      file: () => require('node:fs').stat('.', fail),
      socket: () => net.connect(server.address().port, '127.0.0.1').on('connect', function () { this.destroy(); server.close(); fail(); }),
    };
    const left = Object.keys(steps);
    const next = () => left.length > 0 && storage.run(left[0], steps[left.shift()]);
    process.on('uncaughtException', () => { console.log(storage.getStore()); next(); });
    const server = net.createServer().listen(0, '127.0.0.1', next);`,
  'a domain around a timer': `
    const domain = require('node:domain').create().on('error', ({ message }) => console.log(message));
    domain.run(() => setTimeout(() => { throw new Error('caught'); }));`,
  'what a script can see of its timers and its loop': `
    const types = [];
    const hook = require('node:async_hooks').createHook({ init: (_, type) => types.push(type) }).enable();
    const made = [setTimeout(() => {}, 5), setImmediate(() => setImmediate(look))];
    hook.disable();
    const look = () => console.log(performance.nodeTiming.loopStart > 0, performance.nodeTiming.uvMetricsInfo.loopCount);
    const active = process.getActiveResourcesInfo().filter((type) => /Timeout|Immediate/.test(type));
    console.log(...types, ...made.map(({ constructor }) => constructor.name), ...active);
    look();`,
  'the timers of timers/promises and of sockets': `
    const timers = require('node:timers/promises');
    (async () => {
      let beats = 0;
      for await (const value of timers.setInterval(2, 'beat')) if (++beats === 3) break; else console.log(value);
      const stop = new AbortController();
      const waiting = timers.setImmediate(0, { signal: stop.signal }).catch(({ name }) => console.log(name));
      stop.abort();
      await waiting;
      const server = require('node:net').createServer((socket) => socket.resume()).listen(0, '127.0.0.1', () => {
        const socket = require('node:net').connect(server.address().port, '127.0.0.1');
        socket.setTimeout(20, () => { console.log('idle'); socket.destroy(); server.close(); });
      });
    })();`,
  'compiling WebAssembly':
    "WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0)).then(() => console.log('compiled'));",
};

test.for(Object.entries(SAME_AS_NODE))('%s', async ([name, files]) => {
  const file = scriptOf(files);
  const [real, { orders }] = await Promise.all([node([file]), explainFile(file)]);
  expect(real.stdout).not.toBe('');
  const seen = { stdout: real.stdout.trimEnd().split('\n'), exitCode: real.status };
  expect(orders).toContainEqual(expect.objectContaining(seen));
  // From Node 26 the moment of a drain that a throw skipped is left to chance.
  if (!name.includes('throw') || Number.parseInt(process.versions.node, 10) <= 24) expect(orders).toHaveLength(1);
});

test.for([
  ['is the last', '', 'inner | tick | next iteration'],
  [
    'clears the last',
    'const last = setImmediate(() => {}); cancel = () => clearImmediate(last);',
    'inner | tick | next iteration',
  ],
  ['is not the last', "setImmediate(console.log, 'last');", 'last | tick | inner | next iteration'],
])('the immediates set by an immediate that throws and %s', async ([, rest, expected]) => {
  const file = scriptOf(`process.on('uncaughtException', () => {});
    let cancel;
    setImmediate(() => {
      cancel?.();
      process.nextTick(console.log, 'tick');
      setImmediate(() => { console.log('inner'); setImmediate(console.log, 'next iteration'); });
      throw 1;
    });
    ${rest}`);
  const [real, { outputs }] = await Promise.all([node([file]), explainFile(file)]);
  expect(real.stdout.trimEnd().replaceAll('\n', ' | ')).toBe(expected);
  expect(outputs).toEqual([expected]);
});

test('every clock follows virtual time', async () => {
  const { outputs } = await explain(`
    const read = () => [Date.now(), +new Date(), performance.now(), process.uptime() * 1e3,
      Number(process.hrtime.bigint()) / 1e6, process.hrtime()[0] * 1e3, performance.eventLoopUtilization().idle];
    const before = read();
    performance.mark('start');
    setTimeout(() => console.log(...read().map((ms, at) => Math.round((ms - before[at]) / 36e5)),
      Math.round(performance.measure('day', 'start').duration / 36e5)), 864e5);`);
  expect(outputs).toEqual(['24 24 24 24 24 24 24 24']);
});

test('Math.random follows the seed', async () => {
  const [one, same, other] = await Promise.all(
    ['1', '1', '2'].map((seed) => explain('console.log(Math.random())', '--seed', seed)),
  );
  expect(one.outputs).toEqual(same.outputs);
  expect(one.outputs).not.toEqual(other.outputs);
});

test('UV_THREADPOOL_SIZE sets the number of threads', async () => {
  const source =
    "process.env.UV_THREADPOOL_SIZE = 1; for (const n of [1, 2, 3]) require('node:fs').stat('.', () => console.log(n));";
  expect((await explain(source)).outputs).toEqual(['1 | 2 | 3']);
});

test('a stall between two calls counts, though it shows only in a later timer', async () => {
  const source = "setTimeout(() => setTimeout(console.log, 4, 'a'), 10); setTimeout(console.log, 12, 'b');";
  expect((await explain(source)).outputs).toEqual(['b | a', 'a | b']);
});

test('stalls do not add up along an interval', async () => {
  const source = `let beats = 0; const id = setInterval(() => ++beats === 3 && console.log('third', clearInterval(id) ?? ''), 100);
    setTimeout(console.log, 310, 'timeout');`;
  expect((await explain(source)).outputs).toEqual(['third  | timeout']);
});

test('heavy work takes virtual time', async () => {
  const { outputs } = await explain(`
    setTimeout(console.log, 10, 'timeout');
    setImmediate(console.log, 'immediate');
    const { user } = process.cpuUsage();
    while (process.cpuUsage().user - user < 100_000);`);
  expect(outputs).toEqual(['timeout | immediate']);
});

test('three reads are searched to the end, and a shortcut that misleads is dropped', async () => {
  const reads = await explain(
    "for (const n of 'abc') require('node:fs').promises.readFile(__filename).then(() => console.log(n));",
  );
  expect([reads.outputs.length, reads.complete]).toEqual([6, true]);
  const { outputs } = await explain(`const { readFile } = require('node:fs');
    readFile(__filename, () => console.log('read'));
    readFile('/nowhere', () => console.log('failed'));`);
  expect(outputs.toSorted()).toEqual(['failed | read', 'read | failed']);
});

test('a stray wake of poll lets an unreferenced immediate overtake I/O', async () => {
  const source =
    "setImmediate(console.log, 'immediate').unref(); require('node:fs').stat('.', () => console.log('stat'));";
  expect((await explain(source)).outputs).toEqual(['stat | immediate', 'immediate | stat']);
});

test.runIf(process.platform === 'linux')('a watcher can hear of a change in the very next poll', async () => {
  const { outputs } = await explain(`const fs = require('node:fs');
    const folder = fs.mkdtempSync(require('node:os').tmpdir() + '/watched');
    const watcher = fs.watch(folder, () => { console.log('changed'); watcher.close(); });
    fs.mkdirSync(folder + '/new');
    setImmediate(console.log, 'immediate');`);
  expect(outputs).toContain('changed | immediate');
});

test('Atomics.wait as a sleep takes virtual time', async () => {
  const sleep = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30)';
  const { outputs } = await explain(
    `setTimeout(console.log, 10, 'timeout'); setImmediate(console.log, 'immediate'); ${sleep}`,
  );
  expect(outputs).toEqual(['timeout | immediate']);
});

test('a timer set in the last drain of a pass does not delay the next pass', async () => {
  const { outputs } = await explain(`setTimeout(() => {
    setTimeout(() => setImmediate(console.log, 'immediate'));
    queueMicrotask(() => setTimeout(console.log, 1, 'timeout'));
  });`);
  expect(outputs).toEqual(['timeout | immediate', 'immediate | timeout']);
});

test('an unreferenced immediate from the last timer runs only if that timer was due as the loop started', async () => {
  const source = (ms) => `setTimeout(() => setImmediate(console.log, 'ran').unref(), ${ms});`;
  expect((await explain(source(20))).outputs).toEqual(['']);
  expect((await explain(source(1))).outputs.sort()).toEqual(['', 'ran']);
});

test('a stall before the loop starts gives an unreferenced timer one iteration more', async () => {
  const { outputs } = await explain("setTimeout(() => setTimeout(console.log, 1, 'ran').unref(), 3);");
  expect(outputs.sort()).toEqual(['', 'ran']);
});

test("after a handled throw in poll, one of V8's tasks may drain the queues ahead of a message", async () => {
  const { outputs } = await explain(`process.on('uncaughtException', () => {});
    require('node:fs').stat('.', () => { queueMicrotask(() => console.log('microtask')); console.log('stat'); throw new Error(); });
    const { port1, port2 } = new MessageChannel();
    port2.once('message', () => console.log('message'));
    port1.postMessage(0);`);
  expect(outputs).toEqual(expect.arrayContaining(['stat | message | microtask', 'stat | microtask | message']));
});
