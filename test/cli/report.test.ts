import { mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { asLines, at, finding, header, place, windowAt } from '../model/support.ts';
import { marked, project, record, spin } from '../monitor/support.ts';
import { loopscope } from '../support.ts';

const FIXTURE = join(import.meta.dirname, 'fixtures/recording-v1.ndjson');
const text = readFileSync(FIXTURE, 'utf8');
const lines = text.trimEnd().split('\n');
const report = async (input) => (await loopscope(['report', '-'], { input })).stdout;

test('a version 1 recording opens whole, capped repeats included', async () => {
  const { stdout, status } = await loopscope(['report', FIXTURE]);
  expect(stdout).toContain('24 stalls from 1 cause cost 1.7 s.');
  expect(stdout).toContain('> 2 |   for (let n = 0');
  expect(stdout).toContain('Delay p50 2 ms, p90 77 ms, p99 77 ms, max 77 ms. Utilization 81%.');
  expect(status).toBe(0);
});

describe('the same report comes from', () => {
  const docker = (line) => JSON.stringify({ log: `${line}\n`, stream: 'stderr' });
  test.for([
    ['CRLF, a byte order mark and blank lines', `\ufeff${lines.join('\r\n\r\n')}`],
    ['gzip', gzipSync(text)],
    ['UTF-16, as PowerShell saves it', Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['a last line that is cut off', text + lines[1].slice(0, 200)],
    ['a cut line that another process wrote after', `${lines[1].slice(0, 90)}${text}`],
    ['CR alone', lines.join('\r')],
    ['two copies', text + text],
    ['unknown record types', `${text}{"type":"forecast","time":"tomorrow"}\n`],
    [
      'prefixed, mixed logs',
      lines.map((line) => `web-1 | {listening}\nweb-1 | 2027-01-01T10:00:00Z ${line}\n{"type":"finding"}`).join('\n'),
    ],
    ["Docker's JSON logs", lines.map(docker).join('\n')],
  ])('%s', async ([, input]) => {
    const [clean, varied] = await Promise.all([report(text), report(input)]);
    expect(varied).toBe(clean);
  });
});

test('stalls after the last window still count as delay', async () => {
  const killed = lines.filter((line) => !line.startsWith('{"type":"window"')).join('\n');
  expect(await report(killed)).toMatch(/max 7\d ms\. Utilization 100%/);
});

test('a damaged record is skipped aloud', async () => {
  const { stdout, stderr } = await loopscope(['report', '-'], {
    input: text.replace('"kind":"block"', '"kind":"Block"'),
  });
  expect(stdout).toContain('23 stalls');
  expect(stderr).toContain('1 record went missing');
});

test('recordings from two hosts add up', async () => {
  const other = text.replaceAll('web-1', 'web-2').replace(/"(id|of)":"/g, '"$1":"other-');
  const dir = project({ '둘째 host.ndjson': other });
  expect((await loopscope(['report', FIXTURE, '둘째 host.ndjson'], { cwd: dir })).stdout).toContain(
    '48 stalls from 1 cause',
  );
});

test('text in a recording cannot drive the terminal', async () => {
  const output = await report(text.replaceAll('priceBasket', '\\u001b[2Jprice'));
  expect(output).toContain('\\u001b[2Jprice');
  expect(output).not.toContain('\u001b');
});

test.for([
  ['{"hello":1}', 'LOOPSCOPE_NOT_A_RECORDING'],
  [text.replace('"version":1', '"version":99'), 'LOOPSCOPE_NEWER_FORMAT'],
])('a file that cannot be reported gets one line (%#)', async ([content, code]) => {
  const { status, stderr } = await loopscope(['report', 'input'], { cwd: project({ input: content }) });
  expect({ status, stderr }).toEqual({
    status: 2,
    stderr: expect.stringMatching(new RegExp(`^loopscope: .*\\[${code}]\\n$`)),
  });
});

describe('--fail does not pass', () => {
  const healthy = asLines([header(), windowAt(0, 0.1)]);
  const lost = { type: 'lost', ...at(1), count: 3, reason: 'the disk was full' };
  test.for([
    ['records that the monitor lost', healthy + asLines([lost]), 'LOOPSCOPE_EVIDENCE_LOST'],
    ['a finding that is cut off', healthy + lines[1].slice(0, 200), 'LOOPSCOPE_EVIDENCE_LOST'],
    ['empty input', '', 'LOOPSCOPE_EVIDENCE_LOST'],
    ['gzip that is cut off', gzipSync(healthy).subarray(0, -20), 'LOOPSCOPE_UNREADABLE'],
    ['UTF-16 with no byte order mark', Buffer.from(text, 'utf16le'), 'LOOPSCOPE_NOT_A_RECORDING'],
    ['a finding as YAML', 'type: finding\nthreadId: 0\ndurationMs: 90\nculprit: null\n', 'LOOPSCOPE_NOT_A_RECORDING'],
  ])('on %s', async ([, input, code]) => {
    expect(await loopscope(['report', '--fail', '-'], { input })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(code),
    });
  });

  test("but does on a healthy recording, and on a healthy service's log", async () => {
    for (const input of [healthy, 'listening on 3000\n'])
      expect(await loopscope(['report', '--fail', '-'], { input })).toMatchObject({ status: 0, stderr: '' });
  });
});

test('--json prints the summary and nothing else, with annotations on stderr', async () => {
  const env = { GITHUB_ACTIONS: 'true' };
  const { stdout, stderr, status } = await loopscope(['report', '--json', '--fail', FIXTURE], { env });
  expect(JSON.parse(stdout)).toMatchObject({
    verdict: 'blocked',
    failed: true,
    causes: [{ count: 24, at: { line: 2, function: 'priceBasket' } }],
    routes: [],
  });
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/^::error file=/) });
});

test('in GitHub Actions a failure is an annotation on its line, and text in it stays text', async () => {
  const stall = finding(200, {
    culprit: place(7, 'f', '/repo/api/a,b.js'),
    route: 'GET /%0A\n::stop-commands::x',
    advice: 'Do less.',
  });
  const options = {
    input: asLines([header({ cwd: '/repo/api' }), stall]),
    env: { GITHUB_ACTIONS: 'true', GITHUB_WORKSPACE: '/repo' },
  };
  const commands = async (...args) => (await loopscope(['report', ...args, '-'], options)).stdout.match(/^\s*::.*/gm);
  expect(await commands('--fail')).toEqual([
    '::error file=api/a%2Cb.js,line=7,title=The event loop was stalled::GET /%250A\\u000a::stop-commands::x blocked the loop for 200 ms in the poll phase: f at a,b.js:7%0AFix: Do less.',
  ]);
  expect(await commands()).toBeNull();
});

test.for([false, true])(
  '--source-maps maps a recording of a build that ran without its maps (minified: %s)',
  async (minify) => {
    const padding = `export const words = '${'word '.repeat(100)}';`;
    const source = `type Order = { id: number };\n\n${padding}\nconst price = (order: Order) => { ${spin()} return order; }; // CULPRIT\nsetTimeout(price, 50, { id: 1 });\n`;
    const dir = project({ 'src/app.ts': source });
    buildSync({
      entryPoints: [join(dir, 'src/app.ts')],
      outfile: join(dir, 'out/app.cjs'),
      format: 'cjs',
      sourcemap: true,
      minify,
    });
    mkdirSync(join(dir, 'maps'));
    renameSync(join(dir, 'out/app.cjs.map'), join(dir, 'maps/app.cjs.map'));
    const { file, findings } = await record(dir, ['out/app.cjs']);
    expect(findings[0].culprit.file).toBe(join(dir, 'out/app.cjs'));
    const { stdout } = await loopscope(['report', '--source-maps', 'maps', file], { cwd: dir });
    expect(stdout).toContain(`at src/app.ts:${marked(join(dir, 'src/app.ts')).line}`);
    expect(stdout).toMatch(/> 4 \| const price = \(order: Order\)/);
    expect((await loopscope(['report', '--source-maps', 'src', file], { cwd: dir })).stderr).toContain(
      'LOOPSCOPE_NO_SOURCE_MAPS',
    );
  },
);
