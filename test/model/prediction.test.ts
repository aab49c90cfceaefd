import { expect, test } from 'vitest';
import { checkPrediction, decodePrediction } from '../../src/model/prediction.ts';
import { explain } from '../explain/support.ts';

const PRELUDE =
  "const log = (text) => () => console.log(text); const work = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); }; const { stat } = require('node:fs');";
/** Each script prints `a` before `b`. Its first line is line 2. */
const CASES = {
  'two microtasks': [
    ["Promise.resolve().then(log('a'));", "queueMicrotask(log('b'));"],
    'first in, first out, and promise.then (line 2) joined it before queueMicrotask (line 3).',
  ],
  'a tick from a microtask': [
    ["queueMicrotask(() => process.nextTick(log('b')));", "queueMicrotask(log('a'));"],
    'Node empties the microtask queue, with queueMicrotask (line 3) in it, before it returns to ticks.',
  ],
  'a returned promise': [
    [
      "Promise.resolve().then(() => Promise.resolve()).then(log('b'));",
      "Promise.resolve().then(() => {}).then(log('a'));",
    ],
    'Resolving a promise with another promise takes two more microtasks',
  ],
  'a callback and what it queues': [
    ["setImmediate(() => { process.nextTick(log('b')); console.log('a'); });"],
    'A callback runs to its end before anything that it queues.',
  ],
  'one callback': [["new Promise(log('a'));", "console.log('b');"], "and so do a promise's executor"],
  'timers of one list': [
    ["setTimeout(log('a'), 9);", "setTimeout(log('b'), 9);"],
    'setTimeout 9 ms (line 2) was set before setTimeout 9 ms (line 3).',
  ],
  'timers of different lists': [
    ['setTimeout(() => {}, 50);', "setTimeout(log('b'), 70);", "work(40); setTimeout(log('a'), 50); work(80);"],
    'runs all that are due in one list before it looks at the next. The 50 ms list had its turn first',
  ],
  'awaited timers': [
    [
      "const { setTimeout: sleep } = require('node:timers/promises');",
      "sleep(60).then(log('b'));",
      "sleep(20).then(log('a'));",
    ],
    /\(line 4\) is due at 20 ms, and .* \(line 3\) not until 60 ms/,
  ],
  'check after poll': [
    ["stat('.', () => { setTimeout(log('b')); setImmediate(log('a')); });"],
    'It came to the check phase, which runs setImmediate (line 2), before its next timers phase',
  ],
  'a tick between immediates': [
    ["setImmediate(() => { console.log('first'); process.nextTick(log('a')); });", "setImmediate(log('b'));"],
    'After every callback Node runs all ticks and microtasks',
  ],
  exit: [["process.on('exit', log('b'));", "setTimeout(log('a'), 5);"], 'only once nothing is left to run'],
};

test.for(Object.entries(CASES))('a swap gets the rule that decides it: %s', async ([, [lines, rule]]) => {
  const explanation = await explain([PRELUDE, ...lines].join('\n'), '--trace');
  const swapped = explanation.orders[0].stdout.map((text) => ({ a: 'b', b: 'a' })[text] ?? text);
  const { verdict, mistake } = checkPrediction(explanation, swapped, ({ line }) => `line ${line}`);
  expect([verdict, mistake.actual]).toEqual(['never', 'a']);
  expect(mistake.rule).toMatch(rule);
  expect(checkPrediction(explanation, ['c']).mistake.rule).toContain('never prints that line');
});

test('a prediction reads the same however it was saved', () => {
  const utf16 = Buffer.from('\uFEFF하나\r\ntwo\r\n', 'utf16le');
  const files = [Buffer.from('\uFEFF하나\r\ntwo'), Buffer.from('하나\rtwo\r'), utf16, Buffer.from(utf16).swap16()];
  expect(files.map(decodePrediction)).toEqual(files.map(() => ['하나', 'two']));
  expect(() => decodePrediction(Buffer.from('one', 'utf16le'))).toThrow('UTF-16 without a byte order mark');
});
