import { expect, onTestFinished, test } from 'vitest';
import { compareScript } from './random/compare-script.mjs';
import { openSearcher } from './random/in-process.mjs';
import { randomProgram } from './random/program.mjs';
import { node, scratchDir } from '../support.ts';
import { scriptOf } from './support.ts';

test('a seed always gives the same program', () => {
  expect(randomProgram(7)).toEqual(randomProgram(7));
  expect(randomProgram(7).source).not.toBe(randomProgram(8).source);
});

test('real Node gives no unlisted order for a sample of random programs', async () => {
  const searcher = openSearcher(scratchDir());
  onTestFinished(searcher.close);
  let observedCount = 0;
  for (let seed = 0; seed < 30; seed++) {
    const program = randomProgram(seed);
    const { missing, undecided, observed } = await compareScript(
      searcher,
      program,
      scriptOf({ [program.name]: program.source }),
      2,
    );
    expect({ missing, undecided }, `seed ${seed}`).toEqual({ missing: [], undecided: [] });
    observedCount += observed.length;
  }
  expect(observedCount).toBeGreaterThan(20);
  expect(await searcher.unlisted(randomProgram(0), ['never printed'], 4)).toMatchObject({ outputs: ['never printed'] });
});

test('real Node gives no order that a complete explore() has missed, for a sample of random bodies', async () => {
  const { stdout } = await node([`${import.meta.dirname}/random/compare-bodies.mjs`, '30', '0']);
  const { complete, missing } = JSON.parse(stdout);
  expect(missing).toEqual([]);
  expect(complete).toBeGreaterThan(5);
});
