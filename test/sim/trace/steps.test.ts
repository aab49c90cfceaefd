import { describe, expect, test } from 'vitest';
import { withoutInternalJobs } from '../../../src/model/internal-jobs.ts';
import { nameOf } from '../../../src/model/item-name.ts';
import { partingOf } from '../../../src/model/parting.ts';
import { itemAt } from '../../../src/model/trace.ts';
import { explain } from '../../explain/support.ts';

const line = (site) => `line ${site.line}`;
const namesOf = (trace) =>
  trace.steps.flatMap((_, step) => (itemAt(trace, step) ? nameOf(trace, itemAt(trace, step), line) : []));
const lineOf = (trace, index) => trace.sites[index]?.line;

/** The orders of a script given as lines, each without Node's own jobs and with the names of its steps. */
async function ordersOf(lines, name = 'script.cjs') {
  const { orders } = await explain({ [name]: lines.join('\n') }, '--trace');
  return orders.map((order) => {
    const trace = withoutInternalJobs(order.trace);
    return { ...order, whole: order.trace, trace, names: namesOf(trace).slice(1, -1) };
  });
}

describe('a promise job', () => {
  test('that adopts a promise is two steps, and each is queued only when it exists', async () => {
    const [{ names, trace }] = await ordersOf([
      'const load = async () => {};',
      'Promise.resolve().then(() => load())',
      '  .then(() => {});',
      'queueMicrotask(() => {});',
    ]);
    expect(names).toEqual([
      'promise.then (line 2)',
      'queueMicrotask (line 4)',
      "the inner promise's then (line 2)",
      "adopting the inner promise's result (line 2)",
      'promise.then (line 3)',
    ]);
    expect([1, 2, 3, 4, 5].map((step) => itemAt(trace, step).queuedAt)).toEqual([0, 0, 1, 3, 4]);
  });

  test('is named for an await, a thenable, a generator or a combinator', async () => {
    const [{ names }] = await ordersOf([
      'async function* letters() {',
      "  yield 'a';",
      '}',
      'async function main() {',
      '  await { then: (resolve) => resolve() };',
      '  await letters().next();',
      '  Promise.all([1]);',
      '}',
      'main();',
    ]);
    expect(names).toEqual([
      "a thenable's then (line 5)",
      'await in main (line 5)',
      'yield in letters (line 2)',
      'await in main (line 6)',
      'an input of Promise.all (line 7)',
    ]);
  });

  test('in an anonymous timer callback has no invented name', async () => {
    const [{ names }] = await ordersOf([
      'setTimeout(async () => await null, 5);',
      'setTimeout(async function later() { await null; }, 50);',
    ]);
    expect(names.filter((name) => name.startsWith('await'))).toEqual(['await (line 1)', 'await in later (line 2)']);
  });

  test('has no suspended caller on its stack', async () => {
    const [{ trace }] = await ordersOf([
      "async function inner() { await null; console.log('x'); }",
      'async function outer() { await inner(); }',
      'outer();',
    ]);
    expect(trace.steps[trace.output[0].step].stack.map((site) => trace.sites[site].function)).toEqual(['inner']);
  });

  test('that the process exits before is still shown in its queue', async () => {
    const [{ trace }] = await ordersOf([
      'Promise.resolve().then(() => {})',
      '  .then(() => {});',
      'process.nextTick(() => {});',
      'process.exit();',
    ]);
    const waiting = trace.items.filter(({ leftAt }) => leftAt === undefined);
    expect(waiting.map((item) => nameOf(trace, item, line))).toEqual([
      'promise.then (line 1)',
      'process.nextTick (line 3)',
    ]);
  });

  test("of Node's own is in the trace, marked as such", async () => {
    const [{ whole, names }] = await ordersOf(["console.log('x');"]);
    expect(names).toEqual([]);
    expect(namesOf(whole)).toContain("Node's tick for console.log (line 1)");
  });
});

describe('an event', () => {
  test('is a step at the line of its listener, even if that does nothing', async () => {
    const [{ trace, names }] = await ordersOf([
      "const server = require('node:net').createServer();",
      "server.listen(0, () => void 'listening');",
      "const stream = require('node:stream').Readable.from([]).resume();",
      "stream.on('end', () => server.close());",
      "process.on('unhandledRejection', () => {});",
      'Promise.reject();',
      "process.on('exit', () => console.log('bye'));",
    ]);
    const events = trace.steps.filter(({ event }) => event !== undefined);
    expect(
      events.map(({ event, listener, item }) => [trace.texts[event], lineOf(trace, listener), trace.items[item].kind]),
    ).toEqual([
      ["the 'listening' event", 2, 'tick'],
      ["the 'end' event", 4, 'tick'],
      ["the 'unhandledRejection' event", 5, 'event'],
      ["the 'exit' event", 7, 'exit'],
    ]);
    expect(names[0]).toBe("the 'listening' event (line 2)");
  });

  test('keeps its trace when a listener prints a stack', async () => {
    const [{ names }] = await ordersOf([
      "require('node:stream').Readable.from([]).resume().on('end', () => console.log(new Error('x')));",
    ]);
    expect(names).toContain("the 'end' event (line 1)");
  });
});

test('an uncaught error is placed where it was thrown', async () => {
  const [{ trace }] = await ordersOf([
    'setTimeout(() => {',
    "  console.log('x');",
    "  throw new Error('late');",
    '}, 5);',
  ]);
  const step = trace.steps.at(-1);
  expect([lineOf(trace, step.error), lineOf(trace, step.stack[0]), lineOf(trace, trace.output[1].site)]).toEqual([
    3, 3, 3,
  ]);
});

test('a top-level await that never settles is named', async () => {
  const [{ trace, exitCode }] = await ordersOf(['await null;', 'await new Promise(() => {});'], 'script.mjs');
  expect(exitCode).toBe(13);
  expect(trace.notes.map(({ kind, site, text }) => [kind, lineOf(trace, site), text])).toEqual([
    ['unsettled', 2, expect.stringMatching(/^The top-level await \(script.mjs:2\) never resumes.*code 13/)],
  ]);
});

test('output with no line end belongs to the steps that wrote it', async () => {
  const [{ trace }] = await ordersOf(["process.stdout.write('a');", "setImmediate(() => process.stdout.write('bc'));"]);
  expect(trace.output).toMatchObject([{ text: 'abc', step: 1, parts: [{ step: 0, length: 1 }] }]);
});

describe('two orders', () => {
  test('tell two calls of one function apart, and each keeps its number when it overtakes', async () => {
    const orders = await ordersOf([
      "const { stat, access } = require('node:fs/promises');",
      'async function load(name) {',
      "  await stat('.');",
      "  await access('.');",
      '  console.log(name);',
      '}',
      "load('a');",
      "load('b');",
    ]);
    const printer = ({ trace }, text) =>
      nameOf(trace, itemAt(trace, trace.output.find((each) => each.text === text).step), line);
    expect(orders.map((order) => [order.stdout.join(), printer(order, 'b')])).toEqual([
      ['a,b', 'await in load (line 4, call 2, from line 8)'],
      ['b,a', 'await in load (line 4, call 2, from line 8)'],
    ]);
    expect(partingOf(orders[1].trace, orders[0].trace).choice).toMatchObject({
      answer: expect.stringContaining('call 2, from script.cjs:8'),
      otherAnswer: expect.stringContaining('call 1, from script.cjs:7'),
    });
  });

  test('always have a deciding choice, which reads the same from either side', async () => {
    const orders = await ordersOf([
      "setTimeout(() => console.log('timeout'));",
      "setImmediate(() => console.log('immediate'));",
      "require('node:fs').stat('.', () => console.log('stat'));",
    ]);
    expect(orders.length).toBeGreaterThan(4);
    for (const own of orders) {
      for (const other of orders.filter((each) => each !== own)) {
        const { question, answer, otherAnswer } = partingOf(own.trace, other.trace).choice;
        expect(answer).not.toBe(otherAnswer);
        expect(own.trace.decisions).toContainEqual(expect.objectContaining({ question, answer }));
        expect(partingOf(other.trace, own.trace).choice).toEqual({
          question,
          answer: otherAnswer,
          otherAnswer: answer,
        });
      }
    }
  });
});
