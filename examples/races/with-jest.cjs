// npx jest --config examples/races/jest.config.json
const { explore } = require('loopscope/sim');
const { boxOffice } = require('./box-office.cjs');
const { buyTwo, setUp, tearDown } = require('./fixture.cjs');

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
