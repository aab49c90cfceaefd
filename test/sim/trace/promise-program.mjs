// Writes a small program that mixes the ways to make a promise job. One seed always gives one program.
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

const PRELUDE = `process.on('unhandledRejection', () => {});
class Subclass extends Promise {}
const fs = process.getBuiltinModule('node:fs');
`;

export function promiseProgram(seed) {
  const random = xoroshiro128plus(Math.imul(seed + 1, 0x85ebca6b));
  const between = (least, most) => uniformInt(random, least, most);
  const pick = (list) => list[between(0, list.length - 1)];
  let callbacksLeft = between(4, 9);
  let names = 0;

  const value = () =>
    pick([
      '1',
      'Promise.resolve(1)',
      'Promise.resolve().then(() => 1)',
      'Promise.resolve().then(() => Promise.resolve())',
      '{ then(resolve) { resolve(1); } }',
      '{ then(resolve) { process.nextTick(resolve, Promise.resolve()); } }',
      'Subclass.resolve(1)',
      '(async () => Promise.resolve())()',
      '(async () => await 1)()',
      'new Promise((resolve) => resolve(Promise.resolve()))',
      'new Promise((resolve) => setImmediate(resolve))',
      `new Promise((resolve) => setTimeout(resolve, ${pick([0, 10])}))`,
      "fs.promises.stat('.')",
    ]);
  const deferrals = [
    (f) => `Promise.resolve(${value()}).then(${f});`,
    (f) => `Promise.resolve().then(() => (${value()})).then(${f});`,
    (f) => `Promise.reject(1).then(() => {}).catch(${f});`,
    (f) => `Promise.reject(1).finally(${f});`,
    (f) => `Promise.resolve().finally(() => (${value()})).then(${f});`,
    (f) => `Promise.${pick(['all', 'race', 'any', 'allSettled'])}([${value()}, ${value()}]).then(${f});`,
    (f) => `(async () => { await (${value()}); (${f})(); })();`,
    (f) => `(async () => { return ${pick(['', 'await '])}(${value()}); })().then(${f});`,
    (f) => `(async function* () { yield (${value()}); })().next().then(${f});`,
    (f) => `(async function* () { yield* [${value()}]; })().${pick(['next', 'return'])}().then(${f});`,
    (f) => `(async () => { for await (const _ of [${value()}, 2]) ${pick([';', 'break;'])} })().then(${f});`,
    (f) => `(async () => { for await (const _ of (async function* () { yield 1; return 2; })()); })().then(${f});`,
    (f) => `process.getBuiltinModule('node:stream').Readable.from([1]).on('end', ${f}).resume();`,
    (f) => `setImmediate(${f});`,
    (f) => `setTimeout(${f}, ${pick([0, 10])});`,
    // These join their queue on the spot, and say so on the same line.
    ...['queueMicrotask', 'process.nextTick', 'Promise.resolve().then'].map(
      (call) => (f) => `console.log('queues ${names++}'); ${call}(${f});`,
    ),
  ];

  function block(depth) {
    const statements = [`console.log('step ${names++}');`];
    for (let left = depth === 0 ? between(2, 4) : between(0, 2); left > 0 && callbacksLeft-- > 0; left--) {
      statements.push(pick(deferrals)(`() => {\n${block(depth + 1)}\n}`));
    }
    return statements.join('\n');
  }

  const race = between(0, 1)
    ? "setTimeout(() => console.log('timeout'));\nsetImmediate(() => console.log('immediate'));\n"
    : '';
  const isModule = between(1, 4) === 1;
  const ending = isModule && between(0, 1) ? `await (${value()});\nconsole.log('last');\n` : '';
  return { name: `promises-${seed}.${isModule ? 'mjs' : 'cjs'}`, source: `${PRELUDE}${race}${block(0)}\n${ending}` };
}
