import { createRequire } from 'node:module';
import { beforeAll, describe, expect, test } from 'vitest';
import { fixture, report } from './support.ts';

const require = createRequire(import.meta.url);

describe.each([
  'files',
  'pool',
  'sockets',
  'random-sockets',
  'random-batches',
  'web',
  'tls',
  'http2',
  'changing-files',
  'outside',
])('%s, as on real Node', (group) => {
  let results;
  beforeAll(async () => {
    results = await report('compare', [fixture(group)]);
  });

  test.each(Object.keys(require(fixture(group))))('%s', (name) => {
    const { real, simulated, again } = results[name];
    expect(real).not.toEqual([]);
    expect(real.join()).not.toContain('FAILED');
    expect(simulated).toEqual(real);
    expect(again).toEqual(real);
  });
});
