// node --test examples/races/with-node-test.mjs
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { explore } from 'loopscope/sim';
import { boxOffice } from './box-office.cjs';
import { buyTwo, setUp, tearDown } from './fixture.cjs';

const options = { runs: 30, beforeEach: setUp, afterEach: tearDown };

test('fails on purpose: sales that overlap', () =>
  explore(async ({ file }) => {
    const seats = await buyTwo(boxOffice(file, { takesTurns: false }));
    assert.deepEqual(seats, ['A1', 'A2']);
  }, options));

test('sales that take turns', () =>
  explore(async ({ file }) => {
    const seats = await buyTwo(boxOffice(file, { takesTurns: true }));
    assert.deepEqual(seats, ['A1', 'A2']);
  }, options));
