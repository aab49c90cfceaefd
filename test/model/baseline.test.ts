import { expect, test } from 'vitest';
import { compareRuns } from '../../src/model/baseline.ts';
import { finding, header, inPackage, place, summaryOf, times, windowAt } from './support.ts';

const stalls = (count, ms, more = {}) => times(count, () => finding(ms, more));
const lasting = (seconds) => times(seconds, (second) => windowAt(second, 0.1));
const inline = (line, route) => ({ culprit: place(line, '(anonymous)'), route });
const calling = (name, line = 10) => ({ caller: place(line), culprit: inPackage(name), package: name });

test.for([
  ['the same run', stalls(6, 200), stalls(7, 230), ['same']],
  [
    'moved lines in another checkout',
    stalls(6, 200),
    stalls(6, 200, { culprit: place(90, 'handle', '/ci/7/app.js') }),
    ['same'],
  ],
  ['a block that reads as a collection', stalls(3, 200), stalls(3, 200, { kind: 'gc' }), ['same']],
  ['a busy neighbour', stalls(6, 200), stalls(6, 600, { runQueueMs: 390 }), ['same']],
  [
    'slices of time that a neighbour thinned out in the baseline',
    stalls(18, 100, { kind: 'paused', culprit: null, runQueueMs: 55, running: place(10) }),
    stalls(9, 100),
    ['same'],
  ],
  [
    'short work that has become long',
    stalls(18, 70, { kind: 'paused', culprit: null, runQueueMs: 55, running: place(10) }),
    stalls(2, 200),
    ['new'],
  ],
  [
    'a second line beside one that a neighbour held up',
    [...stalls(2, 200), ...stalls(1, 70, { kind: 'paused', culprit: null, runQueueMs: 25, running: place(10) })],
    [...stalls(2, 200), ...stalls(2, 70, { culprit: place(11) })],
    ['same', 'new'],
  ],
  [
    'a held-up function of the application that calls the same package as another',
    [
      ...stalls(2, 200, calling('pg')),
      ...stalls(1, 67, { kind: 'paused', culprit: null, runQueueMs: 18, running: place(20, 'connect') }),
    ],
    [...stalls(2, 200, calling('pg')), ...stalls(1, 70, { ...calling('pg'), caller: place(20, 'connect') })],
    ['same', 'same'],
  ],
  [
    'a second caller of a package that a neighbour held up',
    [
      ...stalls(2, 200, calling('pg')),
      ...stalls(1, 67, { kind: 'paused', culprit: null, runQueueMs: 18, running: inPackage('pg') }),
    ],
    [...stalls(2, 200, calling('pg')), ...stalls(1, 70, { ...calling('pg'), caller: place(20, 'connect') })],
    ['same', 'new'],
  ],
  ['one stall more', stalls(1, 200), stalls(2, 200), ['same']],
  ['more stalls just over the threshold', stalls(3, 53), stalls(9, 54), ['same']],
  ['a run three times as long', [...stalls(5, 100), ...lasting(10)], [...stalls(15, 100), ...lasting(30)], ['same']],
  [
    'a package whose line is not known yet',
    stalls(1, 200, calling('pg')),
    stalls(1, 200, { culprit: inPackage('pg') }),
    ['same'],
  ],
  ['one new stall just over the threshold', [], stalls(1, 55), ['marginal']],
  ['one collection with no line', [], stalls(1, 120, { kind: 'gc', culprit: null }), ['marginal']],
  ['many new stalls just over the threshold', [], stalls(10, 55), ['new']],
  ['one stall becoming twenty', stalls(1, 100), stalls(20, 100), ['worse']],
  ['twice as many', stalls(6, 100), stalls(12, 100), ['worse']],
  ['twice as long', stalls(1, 100), stalls(1, 200), ['worse']],
  ['longer and rarer', stalls(10, 100), stalls(3, 400), ['worse']],
  [
    'a second route',
    stalls(9, 100, { route: 'GET /a' }),
    [...stalls(9, 100, { route: 'GET /a' }), ...stalls(2, 100, { route: 'GET /b' })],
    ['worse'],
  ],
  [
    'a neighbouring inline handler',
    stalls(1, 100, inline(2, 'GET /a')),
    stalls(1, 100, inline(3, 'GET /b')),
    ['new', 'fixed'],
  ],
  [
    'another package in the same function',
    stalls(2, 100, calling('pg')),
    stalls(2, 100, calling('marked')),
    ['new', 'fixed'],
  ],
  [
    'a second line in the same function',
    stalls(2, 200, calling('pg')),
    [...stalls(2, 200, calling('pg')), ...stalls(2, 100, calling('pg', 12))],
    ['same', 'new'],
  ],
  ['much less', stalls(10, 300), stalls(2, 100), ['better']],
])('%s', ([, before, now, changes]) => {
  const comparisons = compareRuns(summaryOf([header(), ...now]), summaryOf([header(), ...before]));
  expect(comparisons.map(({ change }) => change)).toEqual(changes);
});
