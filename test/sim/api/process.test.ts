// How loopscope/sim gets on with the process that loads it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dist, loopscope, node, scratchDir } from '../../support.ts';

const SIM = JSON.stringify(dist('sim'));
const READS = `require(${SIM}).simulate(() => require('node:util').promisify(require('node:fs').readFile)(__filename))
  .then(() => console.log('ran'), ({ code, message }) => console.log(code, message));`;

function fileOf(source, name = 'script.cjs') {
  const file = join(scratchDir(), name);
  writeFileSync(file, source);
  return file;
}
const run = (source, ...flags) => node([...flags, fileOf(source)]);

describe("Node's flags", () => {
  test('--throw-deprecation with --pending-deprecation', async () => {
    expect(await run(READS, '--throw-deprecation', '--pending-deprecation')).toMatchObject({
      stdout: 'ran\n',
      stderr: '',
    });
  });

  test('--require loopscope/sim with --test', async () => {
    const file = fileOf(`require('node:test')('reads', () => ${READS.slice(0, -1)});`);
    const { stdout, status } = await node(['--require', dist('sim'), '--test', file]);
    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringMatching(/\bran\b/) });
  });

  test('--frozen-intrinsics gets a coded error', async () => {
    expect((await run(READS, '--frozen-intrinsics')).stdout).toMatch(
      /^LOOPSCOPE_NO_INTERNALS .* without --frozen-intrinsics/,
    );
  });

  test('the permission model gets a coded error', async () => {
    const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
    expect((await run(READS, flag, '--allow-fs-read=*')).stdout).toMatch(/^LOOPSCOPE_NO_INTERNALS /);
  });
});

test('it loads after instrumentation has wrapped process.getBuiltinModule', async () => {
  const wrap = 'const { getBuiltinModule } = process; process.getBuiltinModule = (id) => getBuiltinModule(id);';
  expect((await run(wrap + READS)).stdout).toBe('ran\n');
});

describe("Node's bindings", () => {
  const BINDING = "require('internal/test/binding').internalBinding";
  const posingAs = (version) => `Object.defineProperty(process.versions, 'node', { value: '${version}' });`;

  test('have no function that the model does not know, and pass the self-check', async () => {
    const { failed, unknown, checked } = JSON.parse((await node([dist('self-check')])).stdout);
    expect({ failed, unknown }).toEqual({ failed: [], unknown: [] });
    expect(checked).toContain('files');
  });

  test('a new function is refused by name inside a run, and left alone outside', async () => {
    const { stdout } = await run(
      `const binding = ${BINDING}('fs');
      binding.shred = () => 'shredded';
      require(${SIM}).simulate(() => binding.shred()).catch(({ code, message }) => console.log(code, message, binding.shred()));`,
      '--expose-internals',
    );
    expect(stdout).toMatch(/^LOOPSCOPE_UNSUPPORTED Node's native function fs\.shred, .* shredded\n$/);
  });

  test.for([
    [`delete ${BINDING}('tcp_wrap').TCP.prototype.connect6;`, 'connect6 of TCP is missing'],
    [`delete ${BINDING}('http_parser').ConnectionsList;`, 'http_parser has no ConnectionsList'],
  ])('a missing one is a coded error: %s', async ([removal, words]) => {
    const { stdout } = await run(removal + READS, '--expose-internals');
    expect(stdout).toMatch(/^LOOPSCOPE_UNSUPPORTED_NODE /);
    expect(stdout).toContain(words);
  });

  test('an untested release gets a self-check, which says what it found', async () => {
    const version = `${Number.parseInt(process.versions.node, 10)}.999.0`;
    const said = new RegExp(
      `not tested on Node ${version}. A self-check found that the model agrees with it on .*files`,
    );
    expect(await run(posingAs(version) + READS)).toMatchObject({
      stdout: 'ran\n',
      stderr: expect.stringMatching(said),
    });
    const env = { NODE_OPTIONS: `--require ${fileOf(posingAs(version))}` };
    expect(await loopscope(['explain', fileOf('')], { env })).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(said),
    });
  });

  test('a self-check that crashes stops the simulation', async () => {
    const { stdout } = await run(`${posingAs('999.0.0')} process.execPath = '/bin/false'; ${READS}`);
    expect(stdout).toMatch(/^LOOPSCOPE_UNSUPPORTED_NODE .*its self-check ended with code 1/);
  });
});

test('a collection while Node lists the requests of earlier runs does not crash it', async () => {
  const { status, stdout } = await run(`const { simulate } = require(${SIM});
    const stats = () => Promise.all(Array.from({ length: 300 }, () => new Promise((done) => require('node:fs').stat('.', done))));
    const { setFlagsFromString } = require('node:v8');
    (async () => {
      for (let round = 0; round < 10; round++) {
        await simulate(stats);
        setFlagsFromString('--gc-global');
        for (let left = 1000; left > 0; left--) if (process.getActiveResourcesInfo().length < 300) break;
        setFlagsFromString('--no-gc-global');
      }
      console.log('done');
    })();`);
  expect([status, stdout]).toEqual([0, 'done\n']);
});

describe('functions that were kept from before it loaded', () => {
  test.for([
    'Date.now',
    'performance.now.bind(performance)',
    '(() => { const Kept = globalThis.Date; return () => new Kept().getTime(); })()',
    '(() => { const { Date: Kept } = globalThis; return () => Kept().length; })()',
    '(() => { class Day extends Date {} return () => new Day().getTime(); })()',
  ])('%s fails the run once it would be wrong', async (kept) => {
    const { stdout } = await run(`const now = ${kept};
      const { simulate } = require(${SIM});
      const read = (ms) => simulate(() => new Promise((resolve) => setTimeout(() => resolve(typeof now()), ms)));
      read(1).then(console.log).then(() => read(3_600_000)).catch(({ code, message }) => { debugger; console.log(code, message); });`);
    const line = kept.includes('=>') ? 1 : 3;
    expect(stdout).toMatch(
      new RegExp(String.raw`^number\nLOOPSCOPE_REAL_CLOCK The code at \S*script\.cjs:${line} read the real time`),
    );
  });

  test('a kept clock that is not called does no harm', async () => {
    const { stdout } = await run(`const now = performance.now.bind(performance);
      require(${SIM}).simulate(() => new Promise((resolve) => setTimeout(() => resolve(performance.now()), 3_600_000)))
        .then((ms) => console.log(Math.round(ms / 3_600_000), now() < 3_600_000));`);
    expect(stdout).toBe('1 true\n');
  });

  test('a kept Date may still make the dates that it is given', async () => {
    const { stdout } = await run(`const Kept = Date; const unused = () => new Kept();
      require(${SIM}).simulate(() => new Promise((resolve) => setTimeout(() => resolve([+new Kept(7), +new Date(), new Date() instanceof Kept]), 1000)),
        { now: Date.UTC(2090, 5) }).then(([given, now, isDate]) => console.log(given, now - Date.UTC(2090, 5), isDate));`);
    expect(stdout).toBe('7 1000 true\n');
  });

  test('process.hrtime tells the virtual time', async () => {
    const { stdout } = await run(`const { hrtime } = process, { bigint } = hrtime;
      require(${SIM}).simulate(async () => {
        const [pair, whole] = [hrtime(), bigint()];
        await new Promise((resolve) => setTimeout(resolve, 3_600_500));
        console.log(hrtime(pair)[0], (bigint() - whole) / 1_000_000_000n);
      });`);
    expect(stdout).toBe('3600 3600n\n');
  });

  test('readFile and writeFile are modelled', async () => {
    const { stdout } = await run(`const { readFile, writeFile, statSync } = require('node:fs');
      require(${SIM}).simulate(() => new Promise((resolve) => writeFile(__filename + '.txt', 'text', () =>
        readFile(__filename + '.txt', 'utf8', (_, text) => resolve([text, statSync(__filename + '.txt').mtime.getUTCFullYear()])))),
        { now: Date.UTC(2040, 5) }).then((result) => console.log(...result));`);
    expect(stdout).toBe('text 2040\n');
  });

  test.for(['before', 'after'])(
    "crypto's values follow the seed, taken %s, and never outside a seeded run",
    async (when) => {
      const take = "const { randomBytes, randomFillSync, randomInt, randomUUID } = require('node:crypto');";
      const load = `const { simulate } = require(${SIM});`;
      const { stdout } = await run(`${when === 'before' ? take + load : load + take}
      const later = (start, ...args) => new Promise((resolve) => start(...args, (_, value) => resolve(value)));
      const draw = async () => [
        await later(randomInt, 2 ** 47), randomBytes(8), await later(randomBytes, 8), randomFillSync(new Uint32Array(4), 1, 2).slice(1, 3),
        randomInt(2 ** 47), randomUUID(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(2)),
      ].map((value) => JSON.stringify(value));
      (async () => {
        const draws = [];
        for (const seed of [1, 1, 2, undefined, undefined]) draws.push(await simulate(draw, { seed }), await draw());
        console.log(JSON.stringify(draws));
      })();`);
      const [first, outside, again, ...others] = JSON.parse(stdout);
      expect(again).toEqual(first);
      const values = [first, outside, ...others].flat();
      expect(new Set(values).size).toBe(values.length);
    },
  );
});

test('an exit in the middle of a simulation is no success', async () => {
  const { status, stderr } = await run(`require(${SIM}).simulate(() => process.exit(0));`);
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('LOOPSCOPE_UNFINISHED') });
});

test("an unknown runner's listener never takes the runner into a simulation", async () => {
  const { stdout } = await run(`process.on('uncaughtException', () => console.log('the runner goes on'));
    require(${SIM}).simulate(() => require('node:fs').stat('.', () => { throw new Error('late'); }))
      .catch(({ message }) => console.log(message, process.listenerCount('uncaughtException')));`);
  expect(stdout).toBe('late 1\n');
});

test.runIf(process.platform === 'linux')(
  'a dead descriptor stays dead, and such numbers never use up the limit',
  async () => {
    const file = fileOf(`const fs = require('node:fs');
    const { simulate } = require(${SIM});
    (async () => {
      const log = await simulate(() => fs.openSync(__filename + '.log', 'w'));
      for (let run = 0; run < 20; run++) await simulate(() => fs.promises.stat('.'));
      const write = () => (fs.openSync(__filename + '.data', 'w'), fs.writeSync(log, 'line'));
      console.log(await simulate(write).catch(({ code }) => code));
      for (let run = 0; run < 500; run++) await simulate(() => fs.openSync(__filename));
      console.log('no limit met');
    })();`);
    const { execFileSync } = process.getBuiltinModule('node:child_process');
    const stdout = execFileSync('sh', ['-c', 'ulimit -n 200 && exec "$0" "$1"', process.execPath, file], {
      encoding: 'utf8',
    });
    expect(stdout).toBe('EBADF\nno limit met\n');
  },
);

test("a run's own listener for late handlers hears of them, and does not outlive the run", async () => {
  const { stdout } = await run(`require(${SIM}).simulate(async () => {
      process.once('unhandledRejection', () => {}).once('rejectionHandled', () => console.log('heard'));
      const rejected = Promise.reject(new Error('late'));
      await new Promise(setImmediate);
      await rejected.catch(() => new Promise(setImmediate));
    }).then(() => console.log(process.listenerCount('rejectionHandled')));`);
  expect(stdout).toBe('heard\n0\n');
});
