// Checks the properties of test/sim/trace/properties.mjs on COUNT random programs of each kind:
// node bench/traces.bench.mjs [COUNT]
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';
import { promiseProgram } from '../test/sim/trace/promise-program.mjs';
import { checkProgram } from '../test/sim/trace/properties.mjs';
import { randomProgram } from '../test/explain/random/program.mjs';
import { printTable } from './support.mjs';

const count = Number(process.argv[2] ?? 250);
/** Past the seeds that the tests use. */
const firstSeed = Number(process.argv[3] ?? 1000);
const modules = ['internal-jobs', 'parting', 'prediction'].map((name) =>
  tsImport(`../src/model/${name}.ts`, import.meta.url),
);
const model = Object.assign({}, ...(await Promise.all(modules)));
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'loopscope-bench-')));
const rows = [];
for (const [kind, write] of Object.entries({ 'Timers and I/O': randomProgram, Promises: promiseProgram })) {
  const row = {
    Programs: kind,
    Count: count,
    Orders: 0,
    Steps: 0,
    'Counted on Node': 0,
    'Promise jobs': 0,
    'Pairs of orders': 0,
    Failed: 0,
  };
  for (let seed = firstSeed, left = count; left > 0; seed++) {
    const result = await checkProgram(write(seed), folder, model);
    if (!result) continue;
    const { violations, orders, steps, realJobs, pairs } = result;
    left--;
    row.Orders += orders;
    row.Steps += steps;
    row['Promise jobs'] += realJobs ?? 0;
    row['Counted on Node'] += Number(realJobs !== undefined);
    row['Pairs of orders'] += pairs;
    if (violations.length === 0) continue;
    row.Failed++;
    process.exitCode = 1;
    console.error(`${kind}, seed ${seed}: ${violations.slice(0, 2).join('; ')}`);
  }
  rows.push(Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value.toLocaleString('en')])));
}
rmSync(folder, { recursive: true });
printTable('Properties of traces', rows);
