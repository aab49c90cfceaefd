// `explain` on the recorded corpus. With `peer`, fake timers on the same programs. With `provoke`, an attempt to get
// from real Node each order that is listed but was not recorded.
import { join } from 'node:path';
import { cases as programs, corpus, recordings } from '../test/explain/corpus.mjs';
import { explain, node } from './ordering/compare.mjs';
import { median, printTable } from './support.mjs';

const PROVOKING_RUNS = 120;
const mode = process.argv[2];
const major = Number.parseInt(process.versions.node, 10);
const cases = programs.map((each) => ({
  ...each,
  path: join(corpus, each.file),
  recorded: recordings[major].outputs[each.file].map((output) => output.replaceAll(' | ', '\n')),
}));
const outputWith = async (preload, path) =>
  (await node(['--require', join(import.meta.dirname, 'ordering', preload), path], {}, 5000)).stdout.trimEnd();

async function measure() {
  const seconds = [];
  const total = { programs: cases.length, right: 0, 'searched to the end': 0 };
  for (const { path, recorded, deterministic } of cases) {
    const from = performance.now();
    const { outputs, complete } = await explain(path);
    seconds.push((performance.now() - from) / 1000);
    total.right += Number(recorded.every((output) => outputs.has(output)) && (!deterministic || outputs.size === 1));
    total['searched to the end'] += Number(complete);
  }
  printTable('explain', [{ ...total, 'median s': median(seconds), 'slowest s': Math.max(...seconds) }]);
}

async function measurePeer() {
  const total = { programs: cases.length, 'gives an order that Node gave': 0, 'gives all that Node gave': 0 };
  for (const { path, recorded } of cases) {
    const isReal = recorded.includes(await outputWith('fake-timers.cjs', path));
    total['gives an order that Node gave'] += Number(isReal);
    total['gives all that Node gave'] += Number(isReal && recorded.length === 1);
  }
  printTable('@sinonjs/fake-timers', [total]);
}

async function provoke() {
  const total = { 'listed, not recorded': 0, provoked: 0 };
  for (const { file, path, recorded } of cases.filter(({ deterministic }) => !deterministic)) {
    const unseen = new Set([...(await explain(path)).outputs].filter((output) => !recorded.includes(output)));
    total['listed, not recorded'] += unseen.size;
    for (let run = 0; run < PROVOKING_RUNS && unseen.size > 0; run++) {
      total.provoked += Number(unseen.delete(await outputWith('jitter.cjs', path)));
    }
    for (const output of unseen) console.log(`not provoked: ${file}: ${output.replaceAll('\n', ', ')}`);
  }
  printTable('Orders that were not recorded', [total]);
}

await ({ peer: measurePeer, provoke }[mode] ?? measure)();
