// What loopscope/work costs when there is next to nothing to do.
import { parseJson, stringifyJson, yieldIfDue } from 'loopscope/work';
import { median, printTable } from './support.mjs';

const CALLS = 100_000;
const value = { id: 1, level: 'info', message: 'request served', user: { id: 'u7', admin: false }, tags: ['a', 'b'] };
const text = JSON.stringify(value);

async function nanoseconds(call) {
  const start = performance.now();
  for (let n = 0; n < CALLS; n++) await call();
  return ((performance.now() - start) * 1e6) / CALLS;
}

const rows = [];
for (const [call, ours, beside, other] of [
  ['parseJson', () => parseJson(text), 'JSON.parse', () => JSON.parse(text)],
  ['stringifyJson', () => stringifyJson(value), 'JSON.stringify', () => JSON.stringify(value)],
  ['yieldIfDue', yieldIfDue, 'an empty await', () => {}],
  ['yieldIfDue', yieldIfDue, 'setImmediate', () => new Promise(setImmediate)],
]) {
  const pairs = [];
  while (pairs.length < 5) pairs.push([await nanoseconds(ours), await nanoseconds(other)]);
  const [ns, otherNs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  rows.push({ call, ns, beside, 'its ns': otherNs, ratio: ns / otherNs });
}
printTable(`One awaited call, on ${text.length} bytes`, rows);
