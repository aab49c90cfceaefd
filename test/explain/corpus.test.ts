import { join } from 'node:path';
import { test } from 'vitest';
import { cases, corpus, observe, recordings } from './corpus.mjs';
import { explainFile } from './support.ts';

const recorded = Object.values(recordings).find(({ version }) => version === process.versions.node);
const LIVE_RUNS = 3;
/** These use a worker or random bytes, which no schedule controls. */
const NEVER_COMPLETE = /worker|crypto's random bytes/;

// Orders change within a release line, so a release that was not recorded is asked itself. The machine may be busy then.
test.concurrent.for(cases)('$file: lists what real Node prints', async (expected, { expect }) => {
  const file = join(corpus, expected.file);
  const { outputs, orders, bound } = await explainFile(file);
  const observed = recorded?.outputs[expected.file] ?? (await observe(expected.file, LIVE_RUNS));
  const isStalled = !recorded && observed.some((output) => !outputs.includes(output));
  const listed = isStalled ? (await explainFile(file, '--stall', '500')).outputs : outputs;
  expect(listed).toEqual(expect.arrayContaining(observed));
  expect(orders.map((order) => order.exitCode)).toEqual(orders.map(() => expected.exitCode));
  if (expected.deterministic) expect(outputs).toHaveLength(1);
  if (bound !== undefined) expect(bound).toMatch(NEVER_COMPLETE);
});
