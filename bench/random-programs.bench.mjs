// Real Node against the model, on generated programs: node bench/random-programs.bench.mjs [COUNT] [FIRST_SEED] [RUNS]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compare } from './ordering/compare.mjs';
import { openSearcher } from './ordering/in-process.mjs';
import { randomProgram } from './ordering/random-program.mjs';
import { printTable } from './support.mjs';

const [count = 200, firstSeed = 0, runs = 2] = process.argv.slice(2).map(Number);
const folder = mkdtempSync(join(tmpdir(), 'loopscope-random-'));
const total = {
  programs: count,
  'searched to the end': 0,
  listed: 0,
  observed: 0,
  'after a long stall': 0,
  missing: 0,
};

const searcher = openSearcher(folder);

for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const { name, source } = randomProgram(seed);
  const file = join(folder, name);
  writeFileSync(file, source);
  const { model, observed, missing, stalled } = await compare(file, runs, await searcher.search(name, source));
  total['searched to the end'] += Number(model.complete);
  total.listed += model.orders.length;
  total.observed += observed.length;
  total['after a long stall'] += stalled.length;
  total.missing += missing.length;
  for (const output of missing) console.log(`seed ${seed} is missing: ${output.replaceAll('\n', ', ')}`);
  if (stalled.length > 0) console.log(`seed ${seed} needs a longer stall`);
}

searcher.close();
rmSync(folder, { recursive: true });
printTable('Orders of random programs', [total]);
process.exitCode = total.missing > 0 ? 1 : 0;
