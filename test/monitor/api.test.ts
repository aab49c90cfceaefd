import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { dist, node } from '../support.ts';
import { marked, project, readRecording, spin } from './support.ts';

const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const stalls = (records) =>
  records.filter(
    ({ type, phase, kind, ongoing }) => type === 'finding' && phase !== 'main' && kind !== 'paused' && !ongoing,
  );

async function runApp(code, { flags = [], file = 'app.cjs', ...options } = {}) {
  const dir = project({ [file]: code });
  return { dir, script: join(dir, file), ...(await node([...flags, file], { cwd: dir, ...options })) };
}

const LISTENING = `
  const watch = monitor({ thresholdMs: 150 }).on('finding', (finding) => console.log(JSON.stringify(finding)));
  setTimeout(() => {
    ${spin(400)} // CULPRIT
    setTimeout(() => { watch.stop(); console.log(JSON.stringify(watch.stats())); }, 20);
  }, 50);`;

test.for([
  ['app.cjs', "const { monitor } = require('loopscope');"],
  ['app.mjs', "import { monitor } from 'loopscope';"],
])('monitor() in %s gives findings without source, and stats', async ([file, imports]) => {
  const { stdout, stderr, script } = await runApp(imports + LISTENING, { file });
  const lines = jsonLines(stdout);
  const [finding] = stalls(lines);
  expect(finding).toMatchObject({ kind: 'block', phase: 'timers', route: null, culprit: marked(script) });
  expect(finding).not.toHaveProperty('excerpts');
  expect(lines.at(-1)).toMatchObject({ status: 'ok', stalls: 1 });
  expect(lines.at(-1).maxDelayMs).toBeGreaterThan(380);
  expect(stderr).toBe('');
});

test.for(['cjs', 'esm'])('monitor() works inside an application bundled as %s', async (format) => {
  const dir = project({ 'app.mjs': `import { monitor } from 'loopscope';${LISTENING}` });
  const outfile = join(dir, `out/bundle.${format === 'esm' ? 'mjs' : 'cjs'}`);
  buildSync({
    entryPoints: [join(dir, 'app.mjs')],
    bundle: true,
    minify: true,
    sourcemap: true,
    platform: 'node',
    format,
    outfile,
  });
  expect(stalls(jsonLines((await node([outfile])).stdout))).toMatchObject([{ culprit: marked(join(dir, 'app.mjs')) }]);
});

test('register writes JSON lines to stderr, and lists requests in flight', async () => {
  const { stderr, script } = await runApp(
    `const http = require('node:http');
    const server = http.createServer((request, response) => {
      ${spin(400)} // CULPRIT
      response.end(() => server.close());
    }).listen(0, '127.0.0.1', () => setTimeout(() => http.get({ host: '127.0.0.1', port: server.address().port, path: '/a/1?b', agent: false }, (r) => r.resume()), 50));`,
    { flags: ['--require', 'loopscope/register'], env: { LOOPSCOPE_THRESHOLD_MS: '150' } },
  );
  expect(stalls(jsonLines(stderr))).toMatchObject([
    { culprit: marked(script), phase: 'poll', route: 'GET /a/:id', inFlight: ['GET /a/:id'] },
  ]);
});

test('an expected stall is recorded, but neither announced nor counted', async () => {
  const { stdout, dir } = await runApp(`
    const { monitor, expectStall } = require('loopscope');
    const watch = monitor({ thresholdMs: 150, json: 'out.ndjson' }).on('finding', ({ kind, phase }) => kind === 'paused' || phase === 'main' || console.log('announced'));
    setTimeout(() => {
      console.log(expectStall(() => { ${spin(300)} return 'value'; }));
      setTimeout(() => { watch.stop(); console.log(watch.stats().stalls); }, 20);
    }, 50);`);
  expect(stdout).toBe('value\n0\n');
  expect(stalls(readRecording(join(dir, 'out.ndjson')).findings)).toMatchObject([{ expected: true }]);
});

test('two monitors share one watchdog and keep their own thresholds', async () => {
  const { stdout } = await runApp(`
    const { monitor } = require('loopscope');
    let workers = 0;
    require('node:diagnostics_channel').subscribe('worker_threads', () => workers++);
    const seen = [];
    const [low, high] = [150, 30000].map((thresholdMs) => monitor({ thresholdMs }).on('finding', ({ phase, ongoing }) => phase === 'timers' && !ongoing && seen.push(thresholdMs)));
    setTimeout(() => { ${spin(300)} setTimeout(() => { high.stop(); low.stop(); console.log(workers, seen); }, 20); }, 50);`);
  expect(stdout).toBe('1 [ 150 ]\n');
});

test('the monitor starts again after a stop', async () => {
  const { stdout, script } = await runApp(`const { monitor } = require('loopscope'); monitor().stop(); ${LISTENING}`);
  expect(stalls(jsonLines(stdout))).toMatchObject([{ culprit: marked(script) }]);
});

test("a worker's monitor ends with the worker", async () => {
  const { stdout, dir } = await runApp(`
    const { Worker, isMainThread } = require('node:worker_threads');
    const watch = require('loopscope').monitor({ thresholdMs: 150, json: isMainThread ? undefined : 'worker.ndjson' });
    if (isMainThread) new Worker(__filename).on('exit', () => setTimeout(() => { ${spin(300)} }, 2000));
    else setTimeout(setImmediate, 300, () => { ${spin(200)} });
    watch.on('finding', ({ phase, ongoing }) => phase === 'timers' && !ongoing && console.log('found'));`);
  expect(stdout).toBe('found\n');
  const recording = readRecording(join(dir, 'worker.ndjson'));
  expect(recording.headers).toHaveLength(1);
  expect(recording.findings).toContainEqual(expect.objectContaining({ threadId: 2, phase: 'check' }));
  expect(
    recording.findings.filter(({ phase, threadId, ongoing }) => (threadId === 0 ? phase === 'timers' : ongoing)),
  ).toEqual([]);
});

test('once the pool has been full, a repeat names its line', async () => {
  const { stdout, script } = await runApp(
    `const watch = require('loopscope').monitor().on('finding', (finding) => {
      if (finding.kind !== 'pool' || !finding.culprit) return;
      console.log(JSON.stringify(finding));
      process.exit();
    });
    (function fill() {
      require('node:crypto').pbkdf2('a', 'b', 8e5, 64, 'sha512', () => setTimeout(fill, 60)); // CULPRIT
    })();`,
    { env: { UV_THREADPOOL_SIZE: '1' } },
  );
  expect(jsonLines(stdout)[0]).toMatchObject({
    culprit: marked(script),
    native: 'crypto.pbkdf2',
    pool: { threads: 1 },
  });
});

test('bad options throw with a code; under register they only turn the monitor off', async () => {
  const { stdout } = await runApp(`
    for (const options of [{ thresholdMs: -1 }, { treshold: 5 }, { json: 'no/such/folder/x' }, { json: __filename }]) {
      try { require('loopscope').monitor(options); } catch (error) { console.log(error.code); }
    }`);
  expect(stdout.split('\n')).toEqual([
    'LOOPSCOPE_BAD_OPTION',
    'LOOPSCOPE_BAD_OPTION',
    'LOOPSCOPE_UNWRITABLE',
    'LOOPSCOPE_NOT_A_RECORDING',
    '',
  ]);
  const host = await node(['--require', dist('register'), '-p', '1'], { env: { LOOPSCOPE_THRESHOLD_MS: 'soon' } });
  expect(host).toMatchObject({
    status: 0,
    stdout: '1\n',
    stderr: expect.stringMatching(/^loopscope: LOOPSCOPE_THRESHOLD_MS is "soon".*\n$/),
  });
});

test('a listener that throws is named once, and the next still hears the finding', async () => {
  const { stdout, stderr } = await runApp(`const { monitor } = require('loopscope');
    monitor({ thresholdMs: 150 }).on('finding', () => { throw new Error('planted'); });${LISTENING}`);
  expect(stalls(jsonLines(stdout))).toHaveLength(1);
  expect(stderr).toMatch(/^loopscope: .*planted.*\[LOOPSCOPE_LISTENER_FAILED]\n$/);
});

test('a fault in the monitor is named once, and does not reach the host', async () => {
  const result = await runApp(`require('loopscope').monitor();
    process._getActiveRequests = () => { throw new Error('planted'); };
    setTimeout(console.log, 500, 'alive');`);
  expect(result).toMatchObject({ status: 0, stdout: 'alive\n' });
  expect(result.stderr).toMatch(/^loopscope: .*planted.*\[LOOPSCOPE_INTERNAL]\n$/);
});

const permission = process.allowedNodeEnvironmentFlags.has('--permission')
  ? '--permission'
  : '--experimental-permission';

test.for([
  ['coverage is on', { env: { NODE_V8_COVERAGE: 'coverage' } }, /NODE_V8_COVERAGE/],
  ['workers are denied', { flags: [permission, '--allow-fs-read=*'] }, /watchdog thread is not running/],
])('when %s, stalls are still timed and say why they name no line', async ([, options, reason]) => {
  const { stdout } = await runApp(`const { monitor } = require('loopscope');${LISTENING}`, options);
  expect(stalls(jsonLines(stdout))).toMatchObject([
    { kind: 'block', culprit: null, note: expect.stringMatching(reason) },
  ]);
});

const killWatchdog = (times) => `let left = ${times};
  require('node:diagnostics_channel').subscribe('worker_threads', ({ worker }) => left-- > 0 && setTimeout(() => worker.terminate(), 20));
  const { monitor } = require('loopscope');
  const whenKilled = (next) => (left < ${times > 3 ? 1 : 0} ? setTimeout(next, 2000) : setTimeout(whenKilled, 50, next));
  ${LISTENING.replace('setTimeout(', 'whenKilled(')}`;

test('a watchdog that dies is started again, and says so', async () => {
  const { stdout, status, stderr, script } = await runApp(killWatchdog(1));
  expect(stalls(jsonLines(stdout))).toMatchObject([{ culprit: marked(script) }]);
  expect(stderr).toMatch(/^loopscope: .* starting again.*\[LOOPSCOPE_WATCHDOG_ENDED]\n$/);
  expect(status).toBe(0);
});

test('a watchdog that keeps dying leaves the host running and reporting', async () => {
  const { stdout, status } = await runApp(killWatchdog(4));
  expect(stalls(jsonLines(stdout))).toMatchObject([{ culprit: null, note: expect.stringContaining('watchdog') }]);
  expect(status).toBe(0);
});

test('a last stall that the watchdog does not answer for is reported by the host', async () => {
  const { stdout } = await runApp(`let watchdog;
    require('node:diagnostics_channel').subscribe('worker_threads', ({ worker }) => (watchdog = worker));
    require('loopscope').monitor({ thresholdMs: 150 }).on('finding', (finding) => console.log(JSON.stringify(finding)));
    setTimeout(() => { watchdog.terminate(); ${spin(300)} process.exit(); }, 50);`);
  expect(stalls(jsonLines(stdout))).toMatchObject([{ note: expect.stringContaining('did not answer in time') }]);
});

test.runIf(process.platform === 'linux')('a full disk is said once, and leaves the host running', async () => {
  const { stdout, stderr, status } = await runApp(`setTimeout(() => { ${spin(200)} console.log('alive'); }, 50);`, {
    flags: ['--require', 'loopscope/register'],
    env: { LOOPSCOPE_JSON: '/dev/full' },
  });
  expect({ stdout, status }).toEqual({ stdout: 'alive\n', status: 0 });
  expect(stderr).toMatch(/^loopscope: Records are being lost \(ENOSPC.*\n$/);
});

test('a recording that was cut off takes more records', async () => {
  const dir = project({});
  const host = () =>
    node(['--require', dist('register'), '-e', "require('fs').appendFileSync('r.ndjson', '')"], {
      cwd: dir,
      env: { LOOPSCOPE_JSON: 'r.ndjson' },
    });
  await host();
  await node(['-e', `require('fs').appendFileSync('r.ndjson', '{"type":"finding","id":"cut')`], { cwd: dir });
  await host();
  expect(readRecording(join(dir, 'r.ndjson')).headers).toHaveLength(2);
  expect(readFileSync(join(dir, 'r.ndjson'), 'utf8')).toContain('"cut\n');
});
