import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { occupyPort } from '../ports.mjs';
import { loopscope, scratchDir } from '../support.ts';
import { perform, send, startLearn } from './support.ts';

const PATIENT = { timeout: 60_000 };
const SCRIPT = { name: 'script.cjs', source: "console.log('ran');" };
const ordersOf = (replies) => replies.findLast(({ type }) => type === 'orders').data.explanation.orders;
/** A server's running tasks each have a folder in its temporary one, and their processes name that folder. */
const processesOf = ({ temporary }) =>
  readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(temporary);
    } catch {
      return false;
    }
  });

test('it answers only its own page, and only with the secret', async () => {
  const { url } = await startLearn();
  const { origin, port, hostname } = new URL(url);
  const answer = async (...request) => {
    const response = await send(...request);
    return `${response.statusCode} ${/\[(LOOPSCOPE_\w+)\]\n$/.exec(await text(response))?.[1] ?? ''}`.trim();
  };
  expect(hostname).toBe('127.0.0.1');
  expect(await answer(url)).toBe('200');
  expect(await answer(url, { headers: { host: `localhost:${port}` } })).toBe('200');
  expect(await answer(`${url}explain`, { body: SCRIPT })).toBe('200');
  for (const request of [
    [`${origin}/`],
    [`${origin}/${'0'.repeat(32)}/`],
    [`${origin}/explain`, { body: SCRIPT }],
    [url, { headers: { host: `elsewhere.test:${port}` } }],
    [url, { headers: { origin: 'http://elsewhere.test' } }],
    [`${url}explain`, { body: SCRIPT, headers: { origin: 'http://127.0.0.1:1' } }],
    [`${url}explain`, { body: SCRIPT, headers: { origin: 'null' } }],
    [`${url}explain`, { body: SCRIPT, headers: { origin: undefined } }],
  ]) {
    expect(await answer(...request), JSON.stringify(request)).toBe('403 LOOPSCOPE_LEARN_REFUSED');
  }
  for (const body of ['{', { source: 1 }, { ...SCRIPT, name: '../script.cjs' }, { ...SCRIPT, latencies: { fs: -1 } }]) {
    expect(await answer(`${url}explain`, { body })).toBe('400 LOOPSCOPE_LEARN_BAD_REQUEST');
  }
  expect(await answer(`${url}file`)).toBe('400 LOOPSCOPE_LEARN_BAD_REQUEST');
  const body = { ...SCRIPT, source: ' '.repeat(500_001) };
  expect(await answer(`${url}explain`, { body })).toBe('413 LOOPSCOPE_LEARN_TOO_LARGE');
});

test('the ordinary order comes first, and then all of them', async () => {
  const { url, temporary } = await startLearn();
  const source = "setTimeout(() => console.log('timeout')); setImmediate(() => console.log('immediate'));";
  const replies = (await perform(url, 'explain', { source })).filter(({ type }) => type === 'orders');
  expect(
    replies.map(({ isFinal, data: { explanation } }) => [isFinal, explanation.complete, explanation.orders.length]),
  ).toEqual([
    [false, false, 1],
    [true, true, 2],
  ]);
  expect(replies[0].data.explanation.orders[0].trace.steps.length).toBeGreaterThan(3);
  await expect.poll(() => readdirSync(temporary)).toEqual([]);
});

test('a script may not write outside its temporary folder, in the model or under run', async () => {
  const { url } = await startLearn();
  const file = join(scratchDir(), 'written');
  const source = `try { require('node:fs').writeFileSync(${JSON.stringify(file)}, ''); } catch {}`;
  expect(ordersOf(await perform(url, 'verify', { source }))[0].problem.code).toBe('LOOPSCOPE_REFUSED');
  const [{ run }] = await perform(url, 'run', { source });
  expect(run).toMatchObject({ exitCode: 1, report: expect.stringContaining('[LOOPSCOPE_REFUSED]') });
  expect(existsSync(file)).toBe(false);
});

describe.skipIf(process.platform !== 'linux')('an endless script', () => {
  const body = { name: 'script.cjs', source: 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);' };

  test.for(['explain', 'run'])(
    'under %s ends when the page stops listening, or the command is killed',
    async (task) => {
      const learn = await startLearn();
      const isRunning = () => expect.poll(() => processesOf(learn).length, PATIENT).toBeGreaterThan(1);
      const isGone = () =>
        expect.poll(() => [...processesOf(learn), ...readdirSync(learn.temporary)], PATIENT).toEqual([]);
      const controller = new AbortController();
      const start = (signal) => void send(learn.url + task, { body, signal }).catch(() => {});
      start(controller.signal);
      await isRunning();
      expect((await send(learn.url)).resume().statusCode).toBe(200);
      controller.abort();
      await isGone();
      start();
      await isRunning();
      learn.child.kill(task === 'run' ? 'SIGKILL' : 'SIGINT');
      await isGone();
      await learn.closed;
    },
  );

  test('makes room for the scripts of other pages', async () => {
    const { url } = await startLearn();
    const oldest = await send(`${url}run`, { body });
    for (let page = 0; page < 4; page++) (await send(`${url}explain`, { body })).resume();
    expect(await text(oldest)).toContain('LOOPSCOPE_LEARN_BUSY');
  });
});

test('an edit of a followed file imports what the file does, and leaves it alone', async () => {
  const cwd = scratchDir();
  const files = {
    'package.json': '{ "type": "module" }',
    'node_modules/dep/index.js': "module.exports = 'dep';",
    'lib/name.js': "export default 'lib';",
    '내 코드/main.js':
      "\uFEFFimport dep from 'dep';\r\nimport lib from '../lib/name.js';\r\nconsole.log(dep, lib);\r\n",
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(join(cwd, name, '..'), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const { url } = await startLearn(['내 코드/main.js'], { cwd });
  const source = "import dep from 'dep';\nimport lib from '../lib/name.js';\nconsole.log(dep, lib);\n";
  const same = await perform(url, 'explain', { source, isFollowed: true });
  expect(same.at(-1).data.explanation.script).toBe(join(cwd, '내 코드/main.js'));
  const edited = await perform(url, 'explain', { source: source.replace('dep, lib', 'lib, dep'), isFollowed: true });
  expect([same, edited].map((replies) => ordersOf(replies)[0].stdout)).toEqual([['dep lib'], ['lib dep']]);
  for (const [name, content] of Object.entries(files)) expect(readFileSync(join(cwd, name), 'utf8')).toBe(content);
});

test('a temporary folder that cannot be used is reported to the page', async () => {
  const { url } = await startLearn([], { env: { TMPDIR: join(scratchDir(), 'missing') } });
  expect(await perform(url, 'explain', SCRIPT)).toMatchObject([{ type: 'failure', code: 'LOOPSCOPE_LEARN_FAILED' }]);
});

test('a taken port, a bad port and a missing script are refused', async () => {
  const { port, release } = await occupyPort();
  onTestFinished(release);
  for (const [args, code] of [
    [['--port', String(port)], 'LOOPSCOPE_LEARN_PORT'],
    [['--port', '70000'], 'LOOPSCOPE_USAGE'],
    [['missing.js'], 'LOOPSCOPE_NO_SCRIPT'],
  ]) {
    expect(await loopscope(['learn', ...args])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(`[${code}]`),
    });
  }
});
