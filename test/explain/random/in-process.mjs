// Searches many scripts through one child process. Starting the command for each would take most of the time.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { buildSync } from 'esbuild';

const root = join(import.meta.dirname, '../../..');
const MAX_SEARCH_MS = 4000;

export function openSearcher(folder) {
  const outfile = join(folder, 'search.cjs');
  const contents = ['enumeration', 'script-process', 'scratch']
    .map((name) => `export * from './src/explain/${name}.ts';`)
    .join('');
  const define = { 'import.meta.dirname': JSON.stringify(join(root, 'dist')) };
  buildSync({ stdin: { contents, resolveDir: root }, bundle: true, platform: 'node', define, outfile });
  const { Enumeration, ScriptProcess, Scratch } = createRequire(import.meta.url)(outfile);
  const scratch = new Scratch();
  const slots = new Map();

  /** Those of `outputs` that the model does not give. It stops as soon as it has found them all. */
  async function unlisted({ name, source }, outputs, stallMs) {
    const script = join(folder, `searched-${stallMs}${extname(name)}`);
    const bounds = { maxCallbacks: 1e5, timeoutMs: 60_000 };
    const settings = { script, args: [], latencies: {}, stallMs, seed: 0, epochMs: 0, allow: {}, ...bounds };
    if (!slots.get(script)?.reusesProcess) slots.set(script, new ScriptProcess(settings, scratch));
    writeFileSync(script, source);
    const search = new Enumeration(settings, scratch, slots.get(script));
    const left = () =>
      outputs.filter((output) => !search.orders.some(({ result }) => result.stdout.join('\n') === output));
    await search.run({
      maxSearchMs: MAX_SEARCH_MS,
      get maxSchedules() {
        return left().length > 0 ? Infinity : 0;
      },
    });
    // These programs never look at the bytes that they draw.
    return { outputs: left(), complete: !search.bound || search.bound.includes('random bytes') };
  }

  function close() {
    for (const runner of slots.values()) runner.retire();
    scratch[Symbol.dispose]();
  }

  return { unlisted, close };
}
