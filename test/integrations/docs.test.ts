import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../ports.mjs';
import { eventually, get } from '../monitor/watchdog/status/support.ts';
import { root, start } from '../support.ts';

const examples = ['production', 'shedding', 'opentelemetry'].flatMap((page) => {
  const blocks = readFileSync(join(root, 'docs', `${page}.md`), 'utf8').matchAll(/```js\n(.*?)```/gs);
  return Array.from(blocks, ([, code], index) => [page, index + 1, code]);
});

test.each(examples)('docs/%s.md, example %s, serves a request', async (_page, _number, code) => {
  const collector = createServer((_, response) => response.end('{}')).listen(0, '127.0.0.1');
  onTestFinished(() => collector.close());
  await once(collector, 'listening');
  const env = {
    PORT: await freePort(),
    LOOPSCOPE_PORT: '0',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
  };
  const { output } = start(process.execPath, ['--input-type=module', '-e', code], { env });
  await eventually(async () => expect((await get(env.PORT, '/')).text).toBe('hello'));
  expect(output.stderr).toBe('');
});
