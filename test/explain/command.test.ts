import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loopscope, root, scratchDir } from '../support.ts';
import { explain, PATIENT, scriptOf } from './support.ts';

const RACE = "setTimeout(() => console.log('timeout'), 0);\nsetImmediate(() => console.log('immediate'));\n";
const lesson = (name) => join(root, 'examples/lessons', name);
const print = (file, ...options) => loopscope(['explain', ...PATIENT, ...options, file]);

describe('the terminal trace', () => {
  test('gives each step its place and line, and names the choice that decides', async () => {
    const { stdout, status } = await print(scriptOf(RACE), '--why');
    expect(status).toBe(0);
    expect(stdout).toContain('script.cjs has 2 possible outputs');
    expect(stdout).toMatch(/ 0 +1 ms +timers +setTimeout 1 ms +script.cjs:1\n.*loop opens with the timers/);
    expect(stdout).toMatch(/ 1 +1 ms +check +setImmediate +script.cjs:2/);
    expect(stdout).toContain('Decided by: did 1 ms pass before the loop started?\n  Here: no. In order 1: yes.');
    expect(stdout).not.toContain('\x1b');
  });

  test('says how long poll waited, and what made a timer late', async () => {
    const { stdout } = await print(lesson('06-late-timer.cjs'), '--latency', 'fs=95');
    expect(stdout).toMatch(/poll +waited 95 ms, until fs.readFile.* was ready/);
    expect(stdout).toMatch(/Late timer: setTimeout 100 ms \(06-late-timer.cjs:5\) ran 25 ms late: fs.readFile.*:7\)/);
  });

  test('points out a wait for a pool thread, and starvation', async () => {
    const pool = await print(lesson('11-five-jobs-four-threads.cjs'), '--latency', 'crypto=100');
    expect(pool.stdout).toMatch(/Pool wait: crypto.pbkdf2 .* waited 100 ms for a pool thread: all 4 were busy/);
    const ticks = await print(lesson('07-tick-starvation.cjs'));
    expect(ticks.stdout).toMatch(/Starvation: [\d,]+ ticks .*cjs:5, call 4999\), while setImmediate .*cjs:9\) waited/);
  });

  test('shows control characters as text', async () => {
    const { stdout } = await print(scriptOf("console.log('\\x1b[2J한글')"));
    expect(stdout).toContain('\\u001b[2J한글');
  });
});

describe('--expect', () => {
  const judge = (source, prediction) => {
    const file = scriptOf({ '예 제.cjs': source, 'guess.txt': prediction });
    return print(file, '--expect', join(dirname(file), 'guess.txt'));
  };
  const FIXED = "Promise.resolve().then(() => console.log('promise'));\nprocess.nextTick(() => console.log('tick'));";

  test('always, however the file was saved', async () => {
    const { stdout, status } = await judge(FIXED, '\ufefftick \r\n\r\npromise\r\n\r\n');
    expect([stdout.trim().split('\n').at(-1), status]).toEqual([expect.stringMatching(/^Always/), 0]);
  });

  test('sometimes, with the choice', async () => {
    const { stdout, status } = await judge(RACE, 'immediate\ntimeout');
    expect(stdout).toContain('Sometimes. That is order 2 of 2. It depends on this: did 1 ms pass');
    expect(status).toBe(0);
  });

  test('never, with the first wrong line and its rule', async () => {
    const { stdout, status } = await judge(FIXED, 'promise\ntick\n');
    expect(stdout).toContain('Never. The first wrong line is line 1.');
    expect(stdout).toContain('prints "tick", from process.nextTick at 예 제.cjs:2.');
    expect(stdout).toContain('The rule: Node empties the tick queue before it turns to microtasks');
    expect(status).toBe(1);
  });
});

describe('--verify', () => {
  test('counts the real runs, and lets times and random numbers differ', async () => {
    const source = `${RACE} process.on('exit', () => console.log(Date.now(), Math.random()));`;
    const { orders, verification, status } = await explain(source, '--verify', '--runs', '3');
    expect(orders[0].observed + orders[1].observed).toBe(3);
    expect([verification, status]).toEqual([{ runs: 3, missing: [] }, 0]);
  });

  test('fails on an output that the model lacks', async () => {
    const source = "console.log(process.execArgv.includes('--require') ? 'real' : 'model')";
    const { verification, status, stderr } = await explain(source, '--verify', '--runs', '2');
    expect(verification.missing).toEqual([{ stdout: ['real'], stderr: [], exitCode: 0, observed: 2 }]);
    expect([status, stderr]).toEqual([1, expect.stringContaining('LOOPSCOPE_UNLISTED_ORDER')]);
  });
});

describe('safety', () => {
  const write = "require('node:fs').writeFileSync(process.argv[2], 'x')";
  const withTarget = async (source, ...options) => {
    const target = join(scratchDir(), 'target');
    const result = await loopscope(['explain', ...PATIENT, ...options, scriptOf(source), target]);
    return { ...result, isWritten: existsSync(target) };
  };
  const REFUSED = { isWritten: false, stderr: expect.stringContaining('LOOPSCOPE_REFUSED') };

  test('refuses a write with its line, though the script catches the error', async () => {
    const result = await withTarget(`\ntry { ${write} } catch {}`);
    expect(result).toMatchObject({ ...REFUSED, status: 1 });
    expect(result.stderr).toMatch(/script.cjs:2: .*--allow-writes/);
  });

  test('refuses it in a worker', async () => {
    const options = '{ eval: true, execArgv: [], env: {}, argv: [process.argv[2]] }';
    expect(await withTarget(`new (require('node:worker_threads').Worker)("${write}", ${options})`)).toMatchObject(
      REFUSED,
    );
  });

  test('refuses it in the real runs of --verify', async () => {
    const source = `if (process.execArgv.includes('--require')) ${write}`;
    expect(await withTarget(source, '--verify', '--runs', '1')).toMatchObject(REFUSED);
  });

  test('allows it when asked', async () => {
    expect(await withTarget(write, '--allow-writes')).toMatchObject({ isWritten: true, status: 0 });
  });

  test('gives each run an empty temporary folder, and leaves nothing behind', async () => {
    const folder = scratchDir();
    const file = scriptOf(`const fs = require('node:fs'); const tmp = require('node:os').tmpdir();
      console.log(fs.readdirSync(tmp).length); fs.writeFileSync(tmp + '/left', ''); ${RACE}`);
    const { stdout } = await loopscope(['explain', '--json', file], { env: { TMPDIR: folder } });
    expect(JSON.parse(stdout).orders.map((order) => order.stdout[0])).toEqual(['0', '0']);
    expect(readdirSync(folder)).toEqual([]);
  });
});

describe('a script that cannot finish', () => {
  test.for([
    ['SYNTAX', 'cjs', 'const = 4;'],
    ['SYNTAX', 'mjs', 'const = 4;'],
    ['ENDLESS_LOOP', 'cjs', 'for (;;);', '--timeout=2'],
    ['STARVED', 'cjs', "(function again() { console.log('so far'); process.nextTick(again); })();"],
    ['NEVER_ENDS', 'cjs', 'setInterval(() => {}, 1000);', '--max-callbacks=100'],
    ['NEVER_ENDS', 'cjs', "require('node:http').createServer().listen(0);"],
    ['UNSUPPORTED', 'cjs', 'Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0);'],
  ])('%s (%s): %s', async ([code, ending, line, option = '--seed=0']) => {
    const { orders, stderr, status } = await explain(
      { [`script.${ending}`]: `console.log('so far');\n${line}` },
      option,
    );
    expect(stderr).toMatch(new RegExp(`script.${ending}:2: .*\\[LOOPSCOPE_${code}\\]`));
    expect(orders[0].stdout[0]).toBe(code === 'SYNTAX' ? undefined : 'so far');
    expect(status).toBe(1);
  });
});

describe('usage', () => {
  test.for([
    ['nowhere.js', 'NO_SCRIPT'],
    ['--expect nowhere.txt package.json', 'NO_PREDICTION'],
    ['--latency disk=3 package.json', 'USAGE'],
    ['--max-schedules 0 package.json', 'USAGE'],
  ])('%s', async ([args, code]) => {
    const { stderr, status } = await loopscope(['explain', ...args.split(' ')]);
    expect([status, stderr]).toEqual([2, expect.stringContaining(`[LOOPSCOPE_${code}]`)]);
  });

  test('TypeScript runs where Node runs it', async () => {
    const { stdout, stderr } = await print(
      scriptOf({ 'typed.ts': 'const n: number = 1;\nsetTimeout(() => console.log(n));' }),
    );
    if (process.features.typescript) expect(stdout).toContain('typed.ts:2');
    else expect(stderr).toContain('LOOPSCOPE_NO_TYPESCRIPT');
  });

  test('a bound that cuts the search short is named', async () => {
    const { complete, bound } = await explain(RACE, '--max-schedules', '1');
    expect([complete, bound]).toEqual([false, expect.stringContaining('--max-schedules')]);
  });
});

describe('each run starts afresh', () => {
  const both = (first) => [`${first} | timeout | immediate`, `${first} | immediate | timeout`];

  test('modules, globals and listeners', async () => {
    const { outputs } = await explain({
      'main.cjs': `process.on('exit', () => {}); globalThis.runs = (globalThis.runs ?? 0) + 1;
        console.log(++require('./count.cjs').n, runs, process.listenerCount('exit')); ${RACE}`,
      'count.cjs': 'exports.n = 0;',
    });
    expect(outputs).toEqual(both('1 1 1'));
  });

  test('state that cannot be undone', async () => {
    const { outputs, complete } = await explain(`console.log(JSON.runs = (JSON.runs ?? 0) + 1); ${RACE}`);
    expect([outputs, complete]).toEqual([both('1'), true]);
  });
});
