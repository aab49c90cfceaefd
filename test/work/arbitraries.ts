import fc from 'fast-check';

/** `FUZZ_RUNS=200000 FUZZ_SEED=7 npx vitest run test/work/fuzz` makes the quick properties a long fuzz run. */
export const runs = { numRuns: Number(process.env.FUZZ_RUNS ?? 1500), seed: Number(process.env.FUZZ_SEED ?? 1) };

const space = fc.constantFrom('', '', '', '', ' ', '\n', '\r\n  ', '\t', ' '.repeat(20));
const padded = (token) => fc.tuple(space, token, space).map((parts) => parts.join(''));

// biome-ignore format: a list of look-alikes
const STRING_PARTS = [
  'a', 'key', ',', ':', '[', ']', '{', '}', '},{', ' ', 'é', '한', '🙂', '\ud83d', '\ude42', '\ufeff', '\u2028', 'u', 'x'.repeat(30),
  '\\"', '\\\\', '\\\\\\"', '\\n', '\\/', '\\u0041', '\\ud83d', '\\uDE42', '\\u0000', '\\",\\"',
];
const string = fc.array(fc.constantFrom(...STRING_PARTS), { maxLength: 12 }).map((parts) => `"${parts.join('')}"`);
const key = fc.oneof(
  string,
  fc.constantFrom('"a"', '"b"', '"__proto__"', '"\\u005f_proto__"', '"toString"', '"0"', '"7"', '"length"', '"then"'),
);
const literal = fc.oneof(
  fc.constantFrom('true', 'false', 'null', '-0', '0', '-0.0e-0', '1E+2', '1e999', '9007199254740993', '1'.repeat(40)),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.nat(99).map(String),
);
const list = (item, open, close) =>
  fc.tuple(fc.array(item, { maxLength: 6 }), space).map(([items, gap]) => `${open}${items.join(',')}${gap}${close}`);

const grammar = fc.letrec((tie) => ({
  value: padded(fc.oneof({ maxDepth: 4 }, literal, string, tie('array'), tie('object'), tie('alike'))),
  array: list(tie('value'), '[', ']'),
  object: list(
    fc.tuple(padded(key), tie('value')).map((pair) => pair.join(':')),
    '{',
    '}',
  ),
  // Members that look alike make the parser guess where they end.
  alike: fc
    .tuple(tie('value'), fc.nat(12))
    .map(([item, more]) => `[${item}${`,${item}`.repeat(item.length < 99 ? more : 1)}]`),
}));

/** JSON as text, with what no serializer writes: odd spacing, duplicate keys, needless escapes. */
export const jsonText = grammar.value;
export const arrayText = fc.oneof(grammar.array, grammar.alike);

const edit = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'"\\,:[]{}0-.eu t\n\0\u00a0'.split('')));

/** Mostly invalid: characters dropped, added or changed, or the end cut off. */
export const damaged = (texts) =>
  fc.tuple(texts, fc.array(edit, { maxLength: 2 }), fc.option(fc.nat(), { freq: 2 })).map(([whole, edits, cut]) => {
    let text = cut === null || edits.length > 0 ? whole : whole.slice(0, cut % (whole.length + 1));
    for (const [where, dropped, added] of edits) {
      const at = where % (text.length + 1);
      text = text.slice(0, at) + added + text.slice(at + dropped);
    }
    return text;
  });

export const sliceChars = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.integer({ min: 13, max: 200 }));

/** How an input arrives: as text or bytes, whole (0) or in chunks of a size. */
export const delivery = fc.record({ asBytes: fc.boolean(), chunkSize: fc.constantFrom(0, 0, 1, 2, 3, 7, 64) });

/** The input, and the text that it stands for: UTF-8 has no lone surrogates. */
export function deliver(text, { asBytes, chunkSize }) {
  const whole = asBytes ? Buffer.from(text) : text;
  const chunks = [];
  for (let at = 0; chunkSize > 0 && at < whole.length; at += chunkSize) chunks.push(whole.slice(at, at + chunkSize));
  return { input: chunkSize > 0 ? chunks : whole, text: whole.toString() };
}

const text = fc.oneof(
  fc.string({ unit: fc.constantFrom('a', '"', '\\', '\n', '\0', '\x7f', 'é', '🙂', '\ud83d', '\ude42'), size: '+1' }),
  fc.constantFrom('toJSON', '__proto__', 'rawJSON', '1', '0', 'a', 'b', 'é'.repeat(100), 'x'.repeat(3000)),
);
const number = fc.oneof(
  fc.double(),
  fc.integer(),
  fc.tuple(fc.maxSafeInteger(), fc.nat(15), fc.nat(9)).map(([n, digits, point]) => (n % 10 ** digits) / 10 ** point),
);

/** A plan for a value. `build` makes a fresh one from it, as getters and `toJSON` keep state. */
export const valuePlan = fc.letrec((tie) => ({
  plan: fc.oneof(
    { maxDepth: 4, depthSize: 'large' },
    fc.record({ plain: fc.oneof(text, number, fc.constantFrom(true, false, null, undefined, Symbol.iterator, Date)) }),
    fc.record({ items: fc.array(tie('plan'), { maxLength: 5 }), holes: fc.nat(1) }),
    // Long rows of primitives take a path of their own.
    fc.record({ items: fc.array(tie('plan'), { minLength: 1, maxLength: 3 }), holes: fc.nat(1), repeat: fc.nat(12) }),
    fc.record({ members: fc.array(fc.tuple(text, tie('plan'), fc.boolean()), { maxLength: 5 }) }),
    fc.record({ wrap: fc.constantFrom('toJSON', 'callable', 'proxy', 'boxed', 'inherit'), inner: tie('plan') }),
    fc.record({ special: fc.constantFrom('date', 'date', 'count', 'count', 'bytes', 'map', 'raw', 'cycle', 'bigint') }),
  ),
})).plan;

/** Every call into the value is added to `log`. */
export function build(plan, log, parent = {}) {
  if ('plain' in plan) return plan.plain;
  if (plan.items) {
    const array = [];
    for (const item of plan.items) {
      array.push(...Array.from({ length: plan.repeat ?? 0 }, (_, n) => [n / 7, `${n}"`, null, true][n % 4]));
      array.push(build(item, log, array));
    }
    array.length += plan.holes;
    return array;
  }
  if (plan.members) {
    const object = {};
    for (const [name, member, isGetter] of plan.members) {
      const value = build(member, log, object);
      const get = () => log.push(`get ${name}`) && value;
      Object.defineProperty(object, name, {
        ...(isGetter ? { get } : { value }),
        enumerable: true,
        configurable: true,
      });
    }
    return object;
  }
  if (plan.wrap) return wrap(plan.wrap, build(plan.inner, log, parent), log);
  const specials = {
    date: () => new Date(0),
    count: () => ({ toJSON: () => log.push('count') }),
    bytes: () => [Buffer.from('hi'), new Float32Array(2)],
    map: () => new Map([[1, 2]]),
    raw: () => JSON.rawJSON?.('1e1000'),
    cycle: () => parent,
    bigint: () => 1n,
  };
  return specials[plan.special]();
}

function wrap(kind, inner, log) {
  const toJSON = (key) => log.push(`toJSON ${typeof key} ${key}`) && inner;
  if (kind === 'toJSON') return { toJSON };
  if (kind === 'callable') return Object.assign(() => {}, { toJSON });
  if (kind === 'boxed') return Object(inner);
  if (kind === 'inherit') return Object.create({ a: inner });
  return new Proxy(Object(inner), {
    get: (target, name) => log.push(`trap ${String(name)}`) && target[name],
    ownKeys: (target) => log.push('keys') && Reflect.ownKeys(target).reverse(),
  });
}
