// npx vitest run --root examples/races
import { explore } from 'loopscope/sim';
import { expect, test } from 'vitest';
import { boxOffice } from './box-office.cjs';
import { buyTwo, setUp, tearDown } from './fixture.cjs';

const options = { runs: 30, beforeEach: setUp, afterEach: tearDown };

test('fails on purpose: sales that overlap', () =>
  explore(async ({ file }) => {
    const seats = await buyTwo(boxOffice(file, { takesTurns: false }));
    expect(seats).toEqual(['A1', 'A2']);
  }, options));

test('sales that take turns', () =>
  explore(async ({ file }) => {
    const seats = await buyTwo(boxOffice(file, { takesTurns: true }));
    expect(seats).toEqual(['A1', 'A2']);
  }, options));
