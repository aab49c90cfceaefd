import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support.ts';
import { marked, project, record, spin } from './support.ts';

const CPU_MS =
  'const cpuMsOf = (work) => { const start = process.cpuUsage(); work(); return process.cpuUsage(start).user / 1000; };';

/** Grows the input until `work` takes long enough to be sampled well on this machine. */
const sized = (make, work) => `
  ${CPU_MS}
  let input;
  for (let size = 50000, ms = 0; ms < 400; size *= ms < 60 ? 4 : 1.6) {
    input = (${make})(Math.floor(size));
    ms = cpuMsOf(() => (${work})(input));
  }`;

/** Only jobs that overlap the measured wait count, and the first few can end before it begins. */
const fullWith = (sent) => ({ threads: 4, jobs: expect.toSatisfy((jobs) => jobs >= sent - 4 && jobs <= sent) });

const CAUSES = {
  'a loop in a timer': {
    expected: { kind: 'block', activity: 'javascript', phase: 'timers', queue: null },
    code: `setTimeout(() => {
      ${spin()} // CULPRIT
    }, 50);`,
  },
  'JSON.parse as the last statement of an I/O callback': {
    expected: { kind: 'block', activity: 'json', native: 'JSON.parse', phase: 'poll', queue: null },
    code: `${sized("(n) => `[${'1.2345678e-7,'.repeat(n * 4)}0]`", 'JSON.parse')}
      setTimeout(() => require('fs').stat('.', () => {
        const text = input;
        JSON.parse(text); // CULPRIT
      }), 50);`,
  },
  'a backtracking pattern among other patterns': {
    expected: { activity: 'regexp', native: 'String.prototype.match', phase: 'check' },
    code: `${CPU_MS}
      let input = 'a'.repeat(18);
      /^(a+)+$/.test('a!');
      for (let ms = 0; ms < 250; ) { input += 'a'; ms = cpuMsOf(() => /^(a+)+$/.test(input + '!')); }
      setTimeout(() => setImmediate(() => {
        const name = input.replace(/^ +/, '') + '!';
        name.match(/^(a+)+$/); // CULPRIT
        /x/.test(name);
      }), 50);`,
  },
  'a child process under another name': {
    expected: { activity: 'child-process', native: 'child_process.execFileSync' },
    code: `const { execFileSync: run } = require('node:child_process');
      setTimeout(() => {
        const args = ['-e', 'setTimeout(() => {}, 300)'].map(String);
        run(process.execPath, args, { env: {} }); // CULPRIT
        console.log(args.length);
      }, 50);`,
  },
  'one long microtask after I/O': {
    file: 'app.mjs',
    expected: { kind: 'block', phase: 'poll', queue: 'microtask' },
    code: `import { stat } from 'node:fs/promises';
      setTimeout(async () => {
        await stat('.');
        ${spin()} // CULPRIT
      }, 50);`,
  },
  'many short timers': {
    expected: { kind: 'block', activity: 'many-callbacks', phase: 'timers' },
    code: `function step() {
        for (let n = 0, end = Date.now() + 3; ++n % 5000 || Date.now() < end; ); // CULPRIT
      }
      setTimeout(() => { for (let i = 0; i < 150; i++) setTimeout(step, 20); }, 50);`,
  },
  'ticks that each do some work': {
    expected: { kind: 'starvation', activity: 'tick-chain', queue: 'nextTick', phase: 'timers' },
    code: `const work = () => { ${spin(3)} };
      function next(left) {
        work();
        if (left > 0) process.nextTick(() => next(left - 1)); // CULPRIT
      }
      setTimeout(next, 50, 120);`,
  },
  'a loop that awaits nothing': {
    expected: { kind: 'starvation', activity: 'promise-chain', queue: 'microtask', phase: 'check' },
    code: `async function poll() {
        for (let n = 0, end = Date.now() + 400; ++n < 1e6 || Date.now() < end; ) {
          await null; // CULPRIT
        }
      }
      setTimeout(() => setImmediate(poll), 50);`,
  },
  'a tick after a close callback': {
    expected: { kind: 'block', phase: 'close', queue: 'nextTick' },
    code: `const net = require('node:net');
      const server = net.createServer((peer) => peer.resume()).listen(0, '127.0.0.1', () => {
        const socket = net.connect(server.address().port, '127.0.0.1', () => setTimeout(() => socket.destroy(), 50));
        socket.on('close', () => process.nextTick(() => {
          ${spin()} // CULPRIT
          server.close();
        }));
      });`,
  },
  'objects that all survive': {
    expected: { kind: 'gc', activity: 'gc', phase: 'timers' },
    // Closures cost the collector over 70% of the time on each line of Node, which is far from the rule's limit.
    code: `const kept = [];
      setTimeout(() => {
        for (let n = 0; n < 4e6; n++) kept.push(() => n); // CULPRIT
      }, 50);`,
  },
  'a pool full of hashes, with more numerous victims': {
    expected: { kind: 'pool', native: 'crypto.scrypt', phase: null, pool: fullWith(12) },
    code: `setTimeout(() => {
        for (let i = 0; i < 12; i++) {
          require('node:crypto').scrypt('a', 'salt', 64, { p: 4 }, () => {}); // CULPRIT
        }
        for (let i = 0; i < 20; i++) require('node:fs').stat('.', () => {});
      }, 50);`,
  },
  'a pool full of Web Crypto': {
    expected: { kind: 'pool', pool: fullWith(8) },
    code: `setTimeout(async () => {
        const key = await crypto.subtle.importKey('raw', Buffer.from('a'), 'PBKDF2', false, ['deriveBits']);
        const algorithm = { name: 'PBKDF2', hash: 'SHA-512', salt: Buffer.from('salt'), iterations: 5e5 };
        for (let i = 0; i < 8; i++) {
          crypto.subtle.deriveBits(algorithm, key, 256); // CULPRIT
        }
      }, 50);`,
  },
  "a port's 'close' listener": {
    expected: { kind: 'block', phase: 'close', queue: null },
    code: `setTimeout(() => new MessageChannel().port1.on('close', () => {
      ${spin()} // CULPRIT
    }).close(), 50);`,
  },
  'a compiled template among other calls': {
    expected: { kind: 'block', phase: 'timers' },
    code: `const render = new Function('${spin()}');
      function prepare() {}
      setTimeout(() => {
        prepare();
        render(); // CULPRIT
        console.log('done');
      }, 50);`,
  },
  'a pool that the application made smaller after it started': {
    expected: { kind: 'pool', native: 'crypto.pbkdf2', pool: { threads: 1 } },
    code: `setTimeout(() => {
        process.env.UV_THREADPOOL_SIZE = '1';
        require('node:crypto').pbkdf2('a', 'salt', 1.5e6, 64, 'sha512', () => {}); // CULPRIT
      }, 200);`,
  },
  'a stall that ends in process.exit': {
    expected: { kind: 'block', phase: 'timers', ongoing: false },
    code: `setTimeout(() => {
      ${spin()} // CULPRIT
      process.exit();
    }, 50);`,
  },
  "a 'beforeExit' listener, which is in no phase": {
    expected: { kind: 'block', phase: null, queue: null },
    code: `setTimeout(() => {}, 50);
      process.once('beforeExit', () => {
        ${spin()} // CULPRIT
      });`,
  },
  'code with no file of its own': {
    expected: { kind: 'block', activity: 'javascript', native: null },
    code: `setTimeout(() => {
      console.log('before');
      require('node:vm').runInNewContext('${spin()}'); // CULPRIT
    }, 50);`,
  },
  'a worker thread': {
    expected: { kind: 'block', phase: 'timers', threadId: 2 },
    code: `const { Worker, isMainThread } = require('node:worker_threads');
      if (isMainThread) new Worker(__filename);
      else setTimeout(() => {
        ${spin()} // CULPRIT
      }, 300);`,
  },
  'a cluster worker': {
    expected: { kind: 'block', phase: 'timers' },
    code: `const cluster = require('node:cluster');
      if (cluster.isPrimary) cluster.fork();
      else setTimeout(() => {
        ${spin()} // CULPRIT
        process.disconnect();
      }, 50);`,
  },
  'recursion deeper than a sample reaches': {
    expected: { kind: 'block', phase: 'timers', queue: null },
    code: `function down(depth) {
        if (depth > 0) return down(depth - 1) + 1;
        ${spin()} // CULPRIT
      }
      setTimeout(down, 50, 2000);`,
  },
};

test.for(Object.entries(CAUSES))('%s', async ([, { file = 'app.cjs', code, expected }]) => {
  const dir = project({ [file]: code });
  const { findings } = await record(dir, [file]);
  expect(findings.find(({ threadId }) => threadId === (expected.threadId ?? 0))).toMatchObject({
    ...expected,
    culprit: marked(join(dir, file)),
    caller: null,
  });
});

test.for(['app.cjs', 'app.mjs'])('top-level work in %s is start-up, and does not fail the run', async (file) => {
  const dir = project({ [file]: `\n${spin()} // CULPRIT\nsetTimeout(() => {}, 30);` });
  const { recording, status, stderr } = await record(dir, ['--fail', file]);
  expect(recording.findings.filter(({ kind }) => kind !== 'paused')).toMatchObject([
    { phase: 'main', queue: null, culprit: marked(join(dir, file)) },
  ]);
  expect(stderr).toContain('Start-up and launchers');
  expect(status).toBe(0);
  expect((await record(dir, ['--include-startup', file])).status).toBe(1);
});

test('work in a package names the line that called it', async () => {
  const dir = project({
    'node_modules/slow/index.js': `module.exports = function inner() {\n${spin()} // CULPRIT\n};`,
    'app.cjs': `const crunch = require('slow');
      setTimeout(() => {
        console.log('before');
        crunch(); // CALLER
        console.log('after');
      }, 50);`,
  });
  const { findings } = await record(dir, ['app.cjs']);
  expect(findings[0]).toMatchObject({
    culprit: marked(join(dir, 'node_modules/slow/index.js')),
    caller: marked(join(dir, 'app.cjs'), 'CALLER'),
  });
});

test('slow callbacks that run back to back each get a finding', async () => {
  const dir = project({
    'app.cjs': `setTimeout(() => {
      setImmediate(() => { ${spin(400)} }); // FIRST
      setImmediate(() => { ${spin(250)} }); // SECOND
    }, 50);`,
  });
  const { findings } = await record(dir, ['app.cjs']);
  const culprits = findings.flatMap(({ culprit }) => culprit?.line ?? []);
  expect(culprits.sort()).toEqual([2, 3]);
});

test('a request keeps its route through promises, and others are not blamed', async () => {
  const dir = project({
    'app.cjs': `const http = require('node:http');
      const server = http.createServer(async (request, response) => {
        await new Promise((resolve) => setTimeout(resolve, request.method === 'PUT' ? 60 : 20));
        if (request.method === 'PUT') ${spin()} // CULPRIT
        if (request.method === 'GET') await new Promise((resolve) => setTimeout(resolve, 200));
        response.end();
      }).listen(0, '127.0.0.1', async () => {
        const call = (method, path) => new Promise((done) =>
          http.request({ port: server.address().port, host: '127.0.0.1', method, path, agent: false }, (reply) => reply.resume().on('end', done)).end());
        await Promise.all([call('PUT', '/users/8472/avatar?token=hunter2'), call('GET', '/feed')]);
        server.close();
      });`,
  });
  const { findings, recording } = await record(dir, ['--no-source', 'app.cjs']);
  expect(findings[0]).toMatchObject({
    route: 'PUT /users/:id/avatar',
    phase: 'timers',
    queue: 'microtask',
    culprit: marked(join(dir, 'app.cjs')),
  });
  expect(JSON.stringify(recording)).not.toMatch(/hunter2|8472\//);
});

test('of two calls that samples cannot tell apart, neither is blamed alone', async () => {
  const dir = project({
    'app.cjs': `const crypto = require('node:crypto');
      setTimeout(() => {
        crypto.pbkdf2Sync('a', 'salt', 1, 64, 'sha512');
        crypto.pbkdf2Sync('b', 'salt', 1e6, 64, 'sha512');
      }, 50);`,
  });
  const [finding] = (await record(dir, ['app.cjs'])).findings;
  expect(finding).toMatchObject({ activity: 'sync-crypto', native: 'crypto.pbkdf2Sync', culprit: { line: 2 } });
  expect(finding.note).toContain('one of lines 3, 4');
});

test('a statement that calls a package many times outweighs one longer call beside it', async () => {
  const dir = project({
    'node_modules/shapes/index.js': `exports.object = function object() { ${spin(120)} return exports; };
      exports.number = function build() { ${spin(120)} };
      exports.text = function create() { ${spin(120)} };
      exports.check = function check() { ${spin(200)} };`,
    'app.cjs': `const shapes = require('shapes');
      setTimeout(() => {
        const shape = shapes.object({ // CULPRIT
          id: shapes.number(),
          name: shapes.text(),
        });
        shape.check();
      }, 50);`,
  });
  const [finding] = (await record(dir, ['app.cjs'])).findings;
  expect(finding.caller).toMatchObject(marked(join(dir, 'app.cjs')));
});

test('a pool of workers, busy or parked, is the cure and not a finding', async () => {
  const dir = project({
    'task.cjs': `module.exports = () => { ${spin(300)} };`,
    'app.cjs': `const Piscina = require(${JSON.stringify(join(root, 'node_modules/piscina'))});
      (async () => {
        for (const atomics of ['sync', 'disabled']) {
          const pool = new Piscina({ filename: __dirname + '/task.cjs', minThreads: 1, maxThreads: 1, atomics });
          for (const pauseMs of [1200, 500]) await pool.run().then(() => new Promise((done) => setTimeout(done, pauseMs)));
          await pool.destroy();
        }
      })();`,
  });
  const { findings, recording } = await record(dir, ['app.cjs']);
  const tasks = recording.findings.filter(({ culprit }) => culprit?.file === join(dir, 'task.cjs'));
  expect(tasks).toContainEqual(expect.objectContaining({ expected: true }));
  expect(findings.filter(({ threadId, expected }) => threadId !== 0 && !expected)).toEqual([]);
});

test('time spread over many functions goes to the one that calls them', async () => {
  const names = [...'abcdefghij'];
  const dir = project({
    'app.cjs': `${names.map((name) => `function ${name}() { ${spin(50)} }`).join('\n')}
      function compile() { // CULPRIT
        ${names.map((name) => `${name}();`).join('\n')}
      }
      setTimeout(() => compile(), 50);`,
  });
  expect((await record(dir, ['app.cjs'])).findings[0].culprit).toMatchObject(marked(join(dir, 'app.cjs')));
});

test("a function inside another package's wrapper is named as the application imported it", async () => {
  const dir = project({
    'node_modules/checked/index.js': 'module.exports = (work) => function checkArguments(size) { return work(size); };',
    'node_modules/algebra/invert.js': `module.exports = require('checked')(function (size) {\n${spin()}\nreturn size; });`,
    'node_modules/algebra/index.js': "exports.invert = require('./invert.js'); exports.random = (size) => size;",
    'app.cjs': `const algebra = require('algebra');
      setTimeout(function solve(reply) {
        const matrix = algebra.random(9);
        reply(algebra.invert(matrix)); // CULPRIT
      }, 50, () => {});`,
  });
  const { findings } = await record(dir, ['app.cjs']);
  expect(findings[0]).toMatchObject({
    caller: marked(join(dir, 'app.cjs')),
    call: 'algebra.invert',
    package: 'algebra',
  });
});
