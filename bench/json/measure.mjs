// Measures one operation on one shape, in a process of its own, and prints a row as JSON.
import assert from 'node:assert/strict';
import { median } from '../support.mjs';
import { operations } from './contenders.mjs';
import { shapes } from '../../test/work/json-shapes.mjs';

const { operation, shape, mb, rounds, withPeers } = JSON.parse(process.argv[2]);
const { needs, gives, native, ours, peers = {} } = operations[operation];

function inputOf(size) {
  const bytes = Buffer.from(shapes[shape](size));
  if (needs === 'value') return { value: JSON.parse(bytes), space: shape === 'pretty' ? 2 : undefined };
  return needs === 'text' ? { text: bytes.toString() } : { bytes };
}

/** The time taken, and the longest that a 1 ms timer had to wait meanwhile. */
async function measure(run, input) {
  globalThis.gc();
  const start = performance.now();
  let [last, stallMs] = [start, 0];
  function beat() {
    const now = performance.now();
    [last, stallMs] = [now, Math.max(stallMs, now - last)];
  }
  const timer = setInterval(beat, 1);
  await run(input);
  beat();
  clearInterval(timer);
  return { ms: last - start, stallMs };
}

// The warm-up also checks that everyone does the same job.
const sample = inputOf(3e5);
const asText = async (run) => (gives === 'value' ? JSON.stringify(await run(sample)) : await run(sample));
const rivals = withPeers ? Object.entries(peers) : [];
for (const [name, run] of [['loopscope', ours], ...rivals]) {
  const result = await asText(run);
  if (gives) assert.ok(result === (await asText(native)), `${name} gives another result than native`);
}

const input = inputOf(mb * 1e6);
const pairs = [];
while (pairs.length < rounds) pairs.push({ native: await measure(native, input), ours: await measure(ours, input) });
const [nativeMs, ms, stallMs] = [
  median(pairs.map((pair) => pair.native.ms)),
  median(pairs.map((pair) => pair.ours.ms)),
  median(pairs.map((pair) => pair.ours.stallMs)),
];
const row = {
  shape,
  'native ms': nativeMs,
  'ours ms': ms,
  '× native': ms / nativeMs,
  'stall ms': stallMs,
  'stall × shorter': nativeMs / stallMs,
};
for (const [name, run] of rivals) row[`× faster than ${name}`] = (await measure(run, input)).ms / ms;
console.log(JSON.stringify(row));
