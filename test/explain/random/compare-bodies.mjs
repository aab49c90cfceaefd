// Compares the orders that `explore` reaches for random test bodies with those that real Node gives, and prints JSON.
// Usage: node THIS COUNT FIRST_SEED
import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import { randomBody } from './program.mjs';

const require = createRequire(import.meta.url);
const { explore } = require('loopscope/sim');
const [count, firstSeed] = process.argv.slice(2).map(Number);

const USUAL = { maxLatencyMs: 5, runs: 200 };
/** For a real run that was held up for longer than the usual bounds allow, as on a busy machine. */
const WIDE = { maxLatencyMs: 500, maxStallMs: 500, runs: 3000 };

async function unreached(body, outputs, options) {
  const left = new Set(outputs);
  const stop = new AbortController();
  const visit = async () => {
    left.delete(await body(require, 0));
    if (left.size === 0 && options === WIDE) stop.abort();
  };
  const { complete } = await explore(visit, { ...options, signal: stop.signal }).catch((error) => {
    if (!stop.signal.aborted) throw error;
    return {};
  });
  return { left: [...left], complete };
}

const total = { programs: count, complete: 0, observed: 0, stalled: 0, undecided: [], missing: [] };
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const body = compileFunction(randomBody(seed), ['require', 'JITTER']);
  const observed = new Set();
  for (const jitter of [0, 2])
    observed.add(await new Promise((resolve) => setImmediate(() => resolve(body(require, jitter)))));
  const usual = await unreached(body, observed, USUAL);
  if (!usual.complete) continue;
  const wide = usual.left.length > 0 ? await unreached(body, usual.left, WIDE) : usual;
  total.complete++;
  total.observed += observed.size;
  total.stalled += usual.left.length - wide.left.length;
  const told = wide.left.map((output) => `seed ${seed}: ${output.replaceAll('\n', ', ')}`);
  total[wide.complete ? 'missing' : 'undecided'].push(...told);
}
// A throw can leave a real socket open for good.
process.stdout.write(JSON.stringify(total), () => process.exit());
