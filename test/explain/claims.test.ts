// What "complete" may be said of, and what the command leaves behind.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { dist, loopscope, node, scratchDir, startNode } from '../support.ts';
import { explain, explainFile, PATIENT, scriptOf } from './support.ts';

const RACE = "setTimeout(console.log, 0, 'timeout'); setImmediate(console.log, 'immediate');";

describe('complete', () => {
  test.for([
    ['Math.random()', "setTimeout(console.log, 10 + Math.random() * 100, 'a'); setTimeout(console.log, 60, 'b');"],
    ["crypto's random bytes", "console.log(require('node:crypto').randomInt(2));"],
    ['standard input', "process.stdin.on('data', console.log);"],
    ['standard input', "console.log(require('node:fs').readFileSync(0).length);"],
    ['a worker thread', "new (require('node:worker_threads').Worker)('', { eval: true });"],
    ['the exact time', 'console.log(Date.now() % 2);'],
    ['the exact time', 'const began = Date.now(); setTimeout(() => console.log(Date.now() - began), 10);'],
    ['a child process', "require('node:child_process').execSync('true');", '--allow-child-processes'],
  ])('is false where %s could give another output', async ([cause, source, ...options]) => {
    expect(await explain(source, ...options)).toMatchObject({ complete: false, bound: expect.stringContaining(cause) });
  });

  test('comes with the latencies of the I/O that was used', async () => {
    const result = await explain("require('node:fs').stat('.', () => {});", '--latency', 'fs=2-9,dns=3');
    expect(result).toMatchObject({ complete: true, stallMs: 4 });
    expect(result.latencies).toEqual({ fs: { minMs: 2, maxMs: 9 } });
  });

  test.for([
    ['console.error', RACE.replaceAll('console.log', 'console.error')],
    [
      'its descriptor',
      `const put = (text) => require('node:fs').writeSync(2, text + '\\n'); ${RACE.replaceAll('console.log', 'put')}`,
    ],
  ])('counts standard error as output, through %s', async ([, source]) => {
    const { orders } = await explain(source);
    expect(orders.map(({ stderr }) => stderr.join()).sort()).toEqual(['immediate,timeout', 'timeout,immediate']);
  });
});

test('--stdin gives every run its input, on the model and on real Node', async () => {
  const source =
    "process.stdin.once('data', (data) => console.log(String(data))); setImmediate(console.log, 'immediate');";
  const script = scriptOf({ 'script.cjs': source, 'input 한글.txt': 'input' });
  const input = join(dirname(script), 'input 한글.txt');
  const { outputs, complete, verification } = await explainFile(script, '--stdin', input, '--verify', '--runs', '2');
  expect(outputs.sort()).toEqual(['immediate | input', 'input | immediate']);
  expect({ complete, missing: verification.missing }).toEqual({ complete: true, missing: [] });
  expect((await loopscope(['explain', '--stdin', dirname(script), script])).stderr).toContain('LOOPSCOPE_NO_INPUT');
});

test("an ES module's ticks and promises run in this Node's own order", async () => {
  const source = `Promise.resolve().then(() => console.log('promise')); process.nextTick(console.log, 'tick'); ${RACE}`;
  const script = scriptOf({ 'script.mjs': source });
  const { outputs, complete } = await explainFile(script);
  expect(outputs).toContain((await node([script])).stdout.trimEnd().replaceAll('\n', ' | '));
  expect(complete).toBe(true);
});

describe('module hooks', () => {
  const files = {
    'hooks.mjs': `export async function load(url, context, next) {
      return url.endsWith('.txt') ? { format: 'module', source: 'export default "hooked"', shortCircuit: true } : next(url, context);
    }`,
    'register.mjs': "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
    'text.txt': '',
  };
  const usesHook = "import text from './text.txt'; console.log(text);";
  const reads =
    "import { stat } from 'node:fs'; stat('.', () => console.log('stat')); setImmediate(console.log, 'immediate');";

  test.for([
    ['--import', 'register.mjs'],
    ['--no-warnings --loader', 'hooks.mjs'],
  ])('from %s in NODE_OPTIONS load the script', async ([flag, file]) => {
    const script = scriptOf({ 'script.mjs': usesHook + reads, ...files });
    const env = { NODE_OPTIONS: `${flag} ${pathToFileURL(join(dirname(script), file))}` };
    const { orders, complete } = JSON.parse(
      (await loopscope(['explain', '--json', ...PATIENT, script], { env })).stdout,
    );
    const real = await node([script], { env });
    expect(real.stdout).toMatch(/^hooked\n/);
    expect(orders.map(({ stdout }) => `${stdout.join('\n')}\n`)).toContain(real.stdout);
    expect(complete).toBe(true);
  });

  test.for(['script.cjs', 'script.mts'])('of tsx load %s, which may begin in any phase', async (name) => {
    const env = { NODE_OPTIONS: `--import ${import.meta.resolve('tsx')}` };
    const script = scriptOf({ [name]: `${RACE} const ${name.endsWith('ts') ? 'typed: number' : 'plain'} = 1;` });
    const { orders, complete } = JSON.parse(
      (await loopscope(['explain', '--json', ...PATIENT, script], { env })).stdout,
    );
    expect(orders.map(({ stdout }) => stdout.join()).sort()).toEqual(['immediate,timeout', 'timeout,immediate']);
    expect(complete).toBe(true);
  });

  test('that the script registers serve its import()', async () => {
    const source = "import './register.mjs'; console.log((await import('./text.txt')).default);";
    expect((await explain({ 'script.mjs': source, ...files })).outputs).toEqual(['hooked']);
  });
});

test.for(
  [
    ['trace_events', "require('node:trace_events').createTracing({ categories: ['node'] }).enable();", true],
    [
      'module.enableCompileCache',
      "require('node:module').enableCompileCache('cache');",
      parseInt(process.versions.node) > 20,
    ],
    [
      'node:sqlite',
      `new (require('node:sqlite').DatabaseSync)(':memory:').exec("VACUUM INTO 'copy.db'");`,
      process.versions.sqlite,
    ],
    ['fs.mkstemp', "require('node:fs').mkstempSync('made');", 'mkstempSync' in process.getBuiltinModule('node:fs')],
  ].filter(([, , isThere]) => isThere),
)('a write by %s is refused in the real runs of --verify', async ([name, call]) => {
  const cwd = scratchDir();
  const script = scriptOf(`if (process.env.LOOPSCOPE_EXPLAIN_ALLOW) ${call}`);
  const { stderr } = await loopscope(['explain', '--verify', '--runs', '1', ...PATIENT, script], { cwd });
  expect(stderr).toContain(`Refused: ${name} would change`);
  expect(readdirSync(cwd)).toEqual([]);
});

test.runIf(process.platform === 'linux').for(['SIGKILL', 'SIGTERM'])(
  '%s leaves no process and no folder',
  async (signal) => {
    const [folder, temporary] = [scratchDir(), scratchDir()];
    const pids = join(folder, 'pids');
    writeFileSync(pids, '');
    const script = scriptOf(`const { pid } = require('node:child_process').spawn('sleep', ['1000']);
    require('node:fs').writeFileSync(${JSON.stringify(pids)}, process.pid + ' ' + pid);
    for (;;);`);
    const options = ['--allow-child-processes', '--allow-writes-in', folder, ...PATIENT];
    const { child } = startNode([dist('cli'), 'explain', ...options, script], { env: { TMPDIR: temporary } });
    const patiently = { timeout: 50_000 };
    const started = await vi.waitUntil(() => readFileSync(pids, 'utf8'), patiently);
    const isRunning = (pid) => existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`).length > 0;
    expect(started.split(' ').filter(isRunning)).toHaveLength(2);
    child.kill(signal);
    await vi.waitFor(
      () => expect([started.split(' ').filter(isRunning), readdirSync(temporary)]).toEqual([[], []]),
      patiently,
    );
  },
);

test('memory follows the distinct output, not the number of orders', async () => {
  const script = scriptOf(`for (const name of 'abcd') require('node:fs').stat('.', () => console.log(name));
    process.on('exit', () => console.log(Array.from({ length: 20 }, (_, line) => String(line % 10).repeat(200_000)).join('\\n')));`);
  const { stdout, status } = await node(['--max-old-space-size=64', dist('cli'), 'explain', ...PATIENT, script]);
  expect(stdout).toContain('has 24 possible outputs');
  expect(status).toBe(0);
});

describe('each --allow option lets through what is otherwise refused', () => {
  async function expectAllowed(source, ...options) {
    const script = scriptOf(`${source}; console.log('done');`);
    expect((await explainFile(script)).orders[0].problem.code).toBe('LOOPSCOPE_REFUSED');
    expect(await explainFile(script, ...options)).toMatchObject({ outputs: ['done'], status: 0 });
  }
  const write = (folder) => `require('node:fs').writeFileSync(${JSON.stringify(join(folder, 'file'))}, '')`;

  test('--allow-writes', () => expectAllowed(write(scratchDir()), '--allow-writes'));

  test('--allow-writes-in', async () => {
    const [folder, other] = [scratchDir(), scratchDir()];
    await expectAllowed(write(folder), '--allow-writes-in', folder);
    expect((await explain(write(other), '--allow-writes-in', folder)).status).toBe(1);
    expect([readdirSync(folder), readdirSync(other)]).toEqual([['file'], []]);
  });

  test('--allow-child-processes', () =>
    expectAllowed("require('node:child_process').execSync('true')", '--allow-child-processes'));

  test('--allow-connections', async () => {
    let connections = 0;
    const server = createServer((socket) => (connections++, socket.on('error', () => {}).end())).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    await expectAllowed(
      `require('node:net').connect(${server.address().port}, '127.0.0.1').resume()`,
      '--allow-connections',
    );
    expect(connections).toBeGreaterThan(0);
  });
});

test('a script whose process is killed is reported as crashed', async () => {
  const { orders, complete } = await explain("process.kill(process.pid, 'SIGKILL');");
  expect({ complete, code: orders[0].problem.code }).toEqual({ complete: false, code: 'LOOPSCOPE_CRASHED' });
});

test('--verify gives up on a real run that outlasts --timeout', async () => {
  const { stderr } = await loopscope(['explain', '--verify', '--timeout', '3', scriptOf('setTimeout(() => {}, 1e6);')]);
  expect(stderr).toContain('LOOPSCOPE_VERIFY_TIMEOUT');
});
