import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { Timeline } from '../../../src/monitor/account/timeline.ts';
import { TraceWriter } from '../../../src/monitor/account/trace-writer.ts';
import { warn } from '../../../src/monitor/warn.ts';
import { scratchDir } from '../../support.ts';

vi.mock('../../../src/monitor/warn.ts');

test('a trace that reaches its limit ends there, and says so', () => {
  const file = join(scratchDir(), 'trace.json');
  writeFileSync(file, '[{}');
  const timeline = new Timeline();
  for (let at = 0; at < 5; at++) timeline.add(at, at + 0.5, 0, 0, 0, 0);
  const writer = new TraceWriter(file, { title: 'app.js', cwd: '/' }, 0, 3);
  writer.write(timeline, timeline.count, { types: [], routeOf: () => null, lineOf: () => null });
  expect(
    JSON.parse(`${readFileSync(file, 'utf8')}]`)
      .map(({ ph }) => ph)
      .join(''),
  ).toBe('MMXXXi');
  expect(warn).toHaveBeenCalledWith('LOOPSCOPE_TRACE_FULL', expect.any(String));
});
