import assert from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'vitest';
import { parseInSlices } from '../../src/work/parse/parse-json.ts';
import { readInSlices } from '../../src/work/records/read-records.ts';
import { stringifyInSlices } from '../../src/work/stringify/stringify-json.ts';
import { arrayText, build, damaged, deliver, delivery, jsonText, runs, sliceChars, valuePlan } from './arbitraries.ts';

const holds = (...property) => fc.assert(fc.asyncProperty(...property), runs);

async function outcome(action) {
  try {
    return { value: await action() };
  } catch (error) {
    return { error };
  }
}

async function recordsOf(...args) {
  const records = [];
  for await (const record of readInSlices(...args)) records.push(record);
  return records;
}

/** The position in V8's message. Where it gives none, the first character that no valid text can go on with. */
function nativePosition(text) {
  const stated = (part) => {
    try {
      JSON.parse(part);
      return part.length;
    } catch ({ message }) {
      if (message.startsWith('Unexpected end')) return part.length;
      return Number(/JSON at position (\d+)( \(line \d+ column \d+\))?$/.exec(message)?.[1]);
    }
  };
  if (!Number.isNaN(stated(text))) return stated(text);
  let [viable, dead] = [0, text.length];
  while (dead - viable > 1) {
    const middle = (viable + dead) >> 1;
    if (stated(text.slice(0, middle)) === middle) viable = middle;
    else dead = middle;
  }
  return viable;
}

async function assertSameAsNative(text, parse) {
  const unmarked = text.replace(/^\ufeff/, ' ');
  const [expected, actual] = [await outcome(() => JSON.parse(unmarked)), await outcome(parse)];
  if (expected.error) {
    assert.ok(actual.error instanceof SyntaxError, `gave ${actual.error}`);
    assert.equal(actual.error.position, nativePosition(unmarked));
    assert.equal(actual.error.found, text[actual.error.position]);
  } else {
    assert.deepEqual(actual, expected);
    assert.equal(JSON.stringify(actual), JSON.stringify(expected), 'the order of keys');
  }
}

test.for([
  ['valid', jsonText],
  ['damaged', damaged(jsonText)],
])('parseJson agrees with JSON.parse on %s text', ([, texts]) =>
  holds(texts, delivery, sliceChars, (source, how, slice) => {
    const { input, text } = deliver(source, how);
    return assertSameAsNative(text, () => parseInSlices(input, {}, slice));
  }),
);

test('invalid UTF-8 reads as Buffer#toString reads it, wherever it is cut', () =>
  holds(
    fc.array(fc.constantFrom(0x61, 0x80, 0xa0, 0xbf, 0xc2, 0xe0, 0xed, 0xf0, 0xf4, 0xff)),
    sliceChars,
    (content, slice) => {
      const bytes = Buffer.from([0x22, ...content, 0x22]);
      return assertSameAsNative(bytes.toString(), () => parseInSlices(bytes, {}, slice));
    },
  ));

test('a reviver is called as JSON.parse calls it', () =>
  holds(jsonText, sliceChars, async (text, slice) => {
    const reviverInto = (log) =>
      function (key, value) {
        log.push([key, JSON.stringify(this)]);
        if (log.length % 7 === 0) delete this.b;
        return log.length % 5 === 0 ? undefined : typeof value === 'number' ? [value] : value;
      };
    const [expected, actual] = [[], []];
    const value = await parseInSlices(text, { reviver: reviverInto(actual) }, slice);
    assert.deepEqual(value, JSON.parse(text, reviverInto(expected)));
    assert.deepEqual(actual, expected);
  }));

test('maxDepth is exact at any slice size', () =>
  holds(jsonText, sliceChars, fc.nat(6), async (text, slice, maxDepth) => {
    let [depth, deepest] = [0, 0];
    for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*"|[[\]{}]/g)) {
      if (token.length === 1) deepest = Math.max(deepest, (depth += '[{'.includes(token) ? 1 : -1));
    }
    const { error } = await outcome(() => parseInSlices(text, { maxDepth }, slice));
    assert.equal(error?.code, deepest > maxDepth ? 'LOOPSCOPE_JSON_TOO_DEEP' : undefined);
  }));

test('the records of an array, valid or damaged, are what JSON.parse finds', () =>
  holds(damaged(arrayText), delivery, sliceChars, async (source, how, slice) => {
    const { input, text } = deliver(source, how);
    fc.pre(text.trimStart().startsWith('['));
    await assertSameAsNative(text, async () => {
      const records = await recordsOf(input, {}, true, slice);
      for (const record of records) {
        assert.ok(text.startsWith(record.text, record.position));
        assert.equal(record.parts.join(''), record.text.trim());
        assert.deepEqual(JSON.parse(record.text), record.value);
      }
      return records.map(({ value }) => value);
    });
  }));

const ndjson = fc.array(jsonText, { maxLength: 4 }).map((texts) => texts.map((t) => t.replaceAll('\n', '')).join('\n'));

test('the records of NDJSON, valid or damaged, are what JSON.parse finds line by line', () =>
  holds(damaged(ndjson), delivery, sliceChars, async (source, how, slice) => {
    const { input, text } = deliver(source, how);
    const actual = await outcome(() => recordsOf(input, { format: 'ndjson' }, false, slice));
    const lines = text.replace(/^\ufeff/, ' ').split('\n');
    const values = [];
    for (const [index, line] of lines.entries()) {
      if (/^[ \t\r]*$/.test(line)) continue;
      const { value, error } = await outcome(() => JSON.parse(line));
      values.push(value);
      if (!error) continue;
      const position = [...lines.slice(0, index), ''].join('\n').length + nativePosition(line);
      return assert.deepEqual([actual.error?.line, actual.error?.position], [index + 1, position]);
    }
    assert.deepEqual(actual, { value: values });
  }));

test('values that span lines are records too', () =>
  holds(fc.array(jsonText, { maxLength: 3 }), delivery, sliceChars, async (more, how, slice) => {
    const texts = ['{\n}', ...more.map((text) => text.toWellFormed())];
    const records = await recordsOf(deliver(texts.join('\n'), how).input, {}, false, slice);
    assert.deepEqual(records, JSON.parse(`[${texts.join(',')}]`));
  }));

const spaces = fc.constantFrom(undefined, undefined, 0, 0.5, 2, 99, '\t', '\n', '--é--long-gap', Object(1), true);
const replacers = fc.constantFrom('none', 'none', 'list', 'function');

test('stringifyJson gives the text of JSON.stringify, after the same calls in the same order', () =>
  holds(valuePlan, replacers, spaces, sliceChars, async (plan, kind, space, slice) => {
    async function observe(stringify) {
      const log = [];
      const replacer = {
        list: ['b', 1, Object('a'), 'b', null, '__proto__', '0'],
        function(key, value) {
          log.push(`replace ${typeof key} ${key} ${typeof this}`);
          return log.length % 9 === 0 ? undefined : typeof value === 'bigint' ? Object(`${value}n`) : value;
        },
      }[kind];
      const { value, error } = await outcome(() => stringify(build(plan, log), replacer));
      return { value, error: error?.name, log };
    }
    assert.deepEqual(
      await observe((value, replacer) => stringifyInSlices(value, { replacer, space }, slice)),
      await observe((value, replacer) => JSON.stringify(value, replacer, space)),
    );
  }));
