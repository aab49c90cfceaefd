// Everything in fixtures/ is from commit 7c1e285: the programs in its docs, and files that it wrote.
// Its replay strings are tested in test/sim/search/replay.test.ts.
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, get } from '../monitor/watchdog/status/support.ts';
import { project } from '../monitor/support.ts';
import { freePort } from '../ports.mjs';
import { loopscope, node, scratchDir, startNode } from '../support.ts';
import { startCollector, storedLines } from '../examples/collector.ts';

const fixture = (...path) => join(import.meta.dirname, 'fixtures', ...path);
const programs = readdirSync(fixture('programs'));
const isServer = (name) => /^(?:production|shedding|opentelemetry)/.test(name);

test.for([
  ['run.ndjson', 3322],
  ['register.log', 3393],
])('%s opens whole, with its capped repeats and its pool wait', async ([name, totalMs]) => {
  const page = join(scratchDir(), 'report.html');
  const { stdout, status } = await loopscope(['report', '--json', '--html', page, fixture(name)]);
  const { causes, lost } = JSON.parse(stdout);
  expect({ status, lost }).toEqual({ status: 0, lost: [] });
  expect(causes).toMatchObject([
    { at: { file: '/srv/shop/server.cjs', line: 6 }, count: 27, totalMs: expect.closeTo(totalMs, 0) },
    { kind: 'pool', count: 1 },
  ]);
  expect(readFileSync(page, 'utf8')).toContain('priceBasket');
});

test('a recording is a baseline that it passes itself', async () => {
  const recording = fixture('run.ndjson');
  expect((await loopscope(['report', '--fail', recording])).status).toBe(1);
  expect((await loopscope(['report', '--fail', '--baseline', recording, recording])).status).toBe(0);
});

test("the collector keeps an earlier collector's files, and adds to them", async () => {
  const dir = scratchDir();
  cpSync(fixture('collector'), dir, { recursive: true });
  const { post } = await startCollector({ dir });
  await post('{"new":true}');
  expect(storedLines(dir).sort()).toEqual(
    ['{"level":"info","id":9007199254740993}', '{"text":"한글"}', '{"n":1.50}', '{"new":true}'].sort(),
  );
});

test.for(programs.filter((name) => !isServer(name)))('%s gives what its docs said', async (name) => {
  const code = readFileSync(fixture('programs', name), 'utf8');
  const cwd = project({ [name]: code });
  writeFileSync(join(cwd, 'orders.json'), '[{"total":12},{"total":30}]');
  const result = await node([name], { cwd });
  const inComments = Array.from(code.matchAll(/console\.log.* \/\/ (?:→ )?(.*)/g), ([, line]) => `${line}\n`).join('');
  const expected = {
    'monitor-1.mjs': { status: 0, stdout: '1000000 0\n' },
    'viewer-1.mjs': { status: 1, stderr: expect.stringContaining('LOOPSCOPE_RACE') },
  };
  expect(result).toMatchObject(expected[name] ?? { status: 0, stdout: inComments, stderr: '' });
});

test.for(programs.filter(isServer))('%s serves a request', async (name) => {
  const collector = createServer((_, response) => response.end('{}')).listen(0, '127.0.0.1');
  onTestFinished(() => void collector.close());
  await once(collector, 'listening');
  const env = {
    PORT: await freePort(),
    LOOPSCOPE_PORT: '0',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
  };
  const { output } = startNode([fixture('programs', name)], { env });
  await eventually(async () => expect((await get(env.PORT, '/')).text).toBe('hello'));
  expect(output.stderr).toBe('');
});
