import { expect, test } from 'vitest';
import { compare } from '../../bench/ordering/compare.mjs';
import { randomProgram } from '../../bench/ordering/random-program.mjs';
import { node } from '../support.ts';
import { scriptOf } from './support.ts';

test('a seed always gives the same program', () => {
  expect(randomProgram(7)).toEqual(randomProgram(7));
  expect(randomProgram(7).source).not.toBe(randomProgram(8).source);
});

test.for([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])('real Node gives no unlisted order for random program %i', async (seed) => {
  const { name, source } = randomProgram(seed);
  const file = scriptOf({ [name]: source });
  expect((await node(['--check', file])).status).toBe(0);
  const { missing, observed } = await compare(file, 2);
  expect(observed[0]).toMatch(/^step 0\n/);
  expect(missing).toEqual([]);
});
