import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { explainFile } from './support.ts';

const corpus = join(import.meta.dirname, 'fixtures/corpus');
const cases = JSON.parse(readFileSync(join(corpus, 'expected.json'), 'utf8'));
const major = Number.parseInt(process.versions.node, 10);

test.concurrent.for(cases)('$file: lists what real Node printed', async (expected, { expect, skip }) => {
  skip(!expected.observed[major], `no outputs were recorded on Node ${major}`);
  const { outputs, orders, complete } = await explainFile(join(corpus, expected.file));
  expect(outputs).toEqual(expect.arrayContaining(expected.observed[major].map((lines) => lines.join(' | '))));
  expect(orders.map((order) => order.exitCode)).toEqual(orders.map(() => expected.exitCode));
  if (expected.deterministic) expect(outputs).toHaveLength(1);
  if (!expected.file.startsWith('worker')) expect(complete).toBe(true);
});
