import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { project } from '../monitor/support.ts';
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
  expect(await report(killed)).toMatch(/Delay p50 7\d ms/);
});

test('a damaged record is skipped aloud', async () => {
  const { stdout, stderr } = await loopscope(['report', '-'], {
    input: text.replace('"kind":"block"', '"kind":"Block"'),
  });
  expect(stdout).toContain('23 stalls');
  expect(stderr).toContain('Skipped 1 record');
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
