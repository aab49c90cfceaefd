import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { node } from '../support.ts';

const APP = join(import.meta.dirname, 'fixtures/otel-app.mjs');
const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

test('the SDK exports the standard metrics, and the finding within its trace', async () => {
  const received = { '/v1/metrics': [], '/v1/logs': [] };
  const collector = createServer(async (request, response) => {
    received[request.url].push(await json(request));
    response.end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => collector.close());
  const { stdout, stderr, status } = await node([APP, `http://127.0.0.1:${collector.address().port}`]);
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 });

  const { metrics } = received['/v1/metrics'].at(-1).resourceMetrics[0].scopeMetrics[0];
  const named = (name) => metrics.find((metric) => metric.name === `nodejs.eventloop.${name}`);
  for (const name of ['min', 'max', 'mean', 'stddev', 'p50', 'p90', 'p99'])
    expect(named(`delay.${name}`).unit).toBe('s');
  expect(named('delay.max').gauge.dataPoints[0].asDouble).toSatisfy((seconds) => seconds > 0.25 && seconds < 60);
  expect(named('utilization').gauge.dataPoints[0].asDouble).toSatisfy((share) => share > 0 && share <= 1);
  expect(named('time').sum.dataPoints.map((point) => attributesOf(point)['nodejs.eventloop.state'])).toEqual([
    'active',
    'idle',
  ]);

  const { dataPoints } = metrics.find(({ name }) => name === 'loopscope.route.time').sum;
  const running = dataPoints.find((point) => attributesOf(point)['loopscope.state'] === 'running');
  expect([attributesOf(running)['loopscope.route'], running.asDouble > 0.25]).toEqual([
    expect.stringMatching(/^GET \//),
    true,
  ]);

  const [traceId, spanAttributes] = stdout.split('\n');
  const records = received['/v1/logs'].flatMap((batch) => batch.resourceLogs[0].scopeLogs[0].logRecords);
  const record = records.findLast((each) => attributesOf(each)['code.function.name'] === 'render');
  expect(record.traceId).toBe(traceId);
  expect(record.flags).toBe(1);
  expect(JSON.parse(spanAttributes)['loopscope.queued_ms']).toBeGreaterThanOrEqual(0);
  expect(record.body.stringValue).toContain('GET /');
  expect(attributesOf(record)).toMatchObject({
    'code.file.path': APP,
    'code.line.number':
      readFileSync(APP, 'utf8')
        .split('\n')
        .findIndex((line) => line.endsWith('// the stall')) + 1,
    'loopscope.kind': 'block',
  });
});
