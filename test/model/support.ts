import { RecordingReader } from '../../src/model/recording-reader.ts';
import { summarize } from '../../src/model/summary.ts';

export const at = (second, more = {}) => ({
  time: new Date(1e12 + second * 1000).toISOString(),
  hostname: 'a',
  pid: 7,
  threadId: 0,
  ...more,
});
export const place = (line, name = 'handle', file = '/srv/app.js') => ({ file, line, function: name });
export const inPackage = (name, line = 1) => place(line, 'inner', `/srv/node_modules/${name}/index.js`);

export const header = (more = {}) => ({
  type: 'header',
  format: 'loopscope',
  version: 1,
  ...at(0),
  node: '22.0.0',
  title: 'app.js',
  cwd: '/srv',
  thresholdMs: 50,
  launcher: false,
  ...more,
});

let issued = 0;
export const finding = (durationMs, more = {}) => ({
  type: 'finding',
  id: `id-${++issued}`,
  ...at(1),
  kind: 'block',
  phase: 'poll',
  durationMs,
  culprit: place(10),
  ...more,
});
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export const windowAt = (second, utilization, more = {}) => ({
  type: 'window',
  ...at(second),
  durationMs: 1000,
  utilization,
  poolWaitMs: null,
  delay: { count: 9, minMs: 0, meanMs: 1, maxMs: 1, stddevMs: 0, p50Ms: 1, p90Ms: 1, p99Ms: 1, buckets: [[1, 9]] },
  ...more,
});

export const asLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

export function recordingOf(records, detail?) {
  const reader = new RecordingReader(detail);
  reader.write(asLines(records), true);
  return reader.read();
}

export const summaryOf = (records, detail?) => summarize(recordingOf(records, detail));
