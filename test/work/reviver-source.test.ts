import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';

// Node 20 has the source text behind a flag, which applies to new contexts.
if (!JSON.rawJSON) {
  setFlagsFromString('--harmony-json-parse-with-source');
  runInNewContext('JSON');
}
const { parseInSlices } = await import('../../src/work/parse/parse-json.ts');

const DOCUMENTS = [
  '9007199254740993',
  ' "a\\u0041\\n" ',
  '[1.0, -0, 1e3, 0.10, true, null, "", "\\/", [[]], {}]',
  `{"id": 9007199254740993, "a": 1, "a": 2.50, "__proto__": 1E2, "text": "${'é\\t\\ud83d\\ude00'.repeat(40)}", "b": {"c": [7]}}`,
];

/** Records each call, and changes members that are still to be visited. */
const recorder = (calls) =>
  function (...args) {
    calls.push(JSON.stringify(args));
    if (args[0] === 'id') Object.assign(this, { a: 3, b: { c: [7] } });
    return args[1];
  };

test.each([1, 7, 40, 60_000])('in slices of %s, a reviver gets the context that native gives', async (sliceChars) => {
  for (const text of DOCUMENTS) {
    const [ours, native] = [[], []];
    const value = await parseInSlices(text, { reviver: recorder(ours) }, sliceChars);
    expect(value).toEqual(JSON.parse(text, recorder(native)));
    expect(ours).toEqual(native);
  }
});

test.each([
  ['three parameters', (_key, value, context) => (typeof value === 'number' ? BigInt(context.source) : value)],
  ['rest parameters', (_key, value, ...[{ source }]) => (source ? BigInt(source) : value)],
  ['a bound function', ((_key, value, { source }) => (source ? BigInt(source) : value)).bind(null)],
])('a reviver with %s keeps every digit', async (_, reviver) => {
  const text = `[${'9007199254740993,'.repeat(10_000)}1]`;
  expect((await parseInSlices(text, { reviver })).at(-2)).toBe(9_007_199_254_740_993n);
});
