// Real Node against `explain`, on generated programs: node bench/random-programs.bench.mjs [COUNT] [FIRST_SEED] [RUNS]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compareScript } from '../test/explain/random/compare-script.mjs';
import { openSearcher } from '../test/explain/random/in-process.mjs';
import { randomProgram } from '../test/explain/random/program.mjs';
import { printTable } from './support.mjs';

const [count = 200, firstSeed = 0, runs = 2] = process.argv.slice(2).map(Number);
const folder = mkdtempSync(join(tmpdir(), 'loopscope-random-'));
const total = {
  programs: count,
  'never end': 0,
  'orders observed': 0,
  'only with a long stall': 0,
  undecided: 0,
  missing: 0,
};
const searcher = openSearcher(folder);

for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const program = randomProgram(seed);
  const file = join(folder, program.name);
  writeFileSync(file, program.source);
  const { observed, missing, stalled, undecided } = await compareScript(searcher, program, file, runs);
  total['never end'] += Number(observed.length === 0);
  total['orders observed'] += observed.length;
  total['only with a long stall'] += stalled.length;
  total.undecided += undecided.length;
  total.missing += missing.length;
  for (const output of missing) console.log(`seed ${seed} is missing: ${output.replaceAll('\n', ', ')}`);
  for (const output of undecided) console.log(`seed ${seed} is undecided: ${output.replaceAll('\n', ', ')}`);
  if (stalled.length > 0) console.log(`seed ${seed} needs a longer stall`);
}

searcher.close();
rmSync(folder, { recursive: true });
printTable('Orders of random programs', [total]);
process.exitCode = total.missing > 0 ? 1 : 0;
