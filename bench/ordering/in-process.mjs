// Searches many scripts through one child process. Starting the command for each would take most of the time.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from '../support.mjs';

export function openSearcher(folder) {
  const outfile = join(folder, 'search.cjs');
  const contents = ['search', 'runner', 'scratch'].map((name) => `export * from './src/explain/${name}.ts';`).join('');
  const define = { 'import.meta.dirname': JSON.stringify(join(root, 'dist')) };
  buildSync({ stdin: { contents, resolveDir: root }, bundle: true, platform: 'node', define, outfile });
  const { Search, Runner, Scratch } = createRequire(import.meta.url)(outfile);
  const scratch = new Scratch();
  const slots = new Map();

  async function search(name, source) {
    const script = join(folder, `searched${extname(name)}`);
    const settings = {
      script,
      args: [],
      latencies: {},
      stallMs: 4,
      seed: 0,
      epochMs: 0,
      allow: {},
      maxCallbacks: 1e5,
      timeoutMs: 60_000,
    };
    if (!slots.get(script)?.reusesProcess) slots.set(script, new Runner(settings, scratch));
    writeFileSync(script, source);
    const run = new Search(settings, scratch, slots.get(script));
    await run.run({ maxSchedules: 100_000, maxSearchMs: 10_000 });
    const { orders } = run;
    return { complete: !run.bound, orders, outputs: new Set(orders.map(({ result }) => result.stdout.join('\n'))) };
  }

  function close() {
    for (const runner of slots.values()) runner.retire();
    scratch[Symbol.dispose]();
  }

  return { search, close };
}
