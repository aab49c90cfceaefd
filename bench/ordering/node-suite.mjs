// Runs Node's own tests of timers, immediates and ticks under the virtual loop, and on real Node beside it.
// Usage: node bench/ordering/node-suite.mjs NODE_CHECKOUT/test [PATTERN]
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { printTable, root } from '../support.mjs';
import { node } from './compare.mjs';

const [folder, pattern = ''] = process.argv.slice(2);
const WANTED = /^test-(timers|next-tick|.*immediate|microtask|process-next-tick).*js$/;
const files = ['parallel', 'sequential'].flatMap((group) =>
  readdirSync(join(folder, group))
    .filter((name) => WANTED.test(name) && new RegExp(pattern).test(name))
    .map((name) => join(folder, group, name)),
);
const total = {
  tests: files.length,
  'pass on real Node': 0,
  'and in every order': 0,
  'and in the ordinary schedule only': 0,
};
const environment = { NODE_SKIP_FLAG_CHECK: '1', NODE_OPTIONS: '--no-experimental-webstorage' };

for (const file of files) {
  const flags = /^\/\/ Flags: (.*)/m.exec(readFileSync(file, 'utf8'))?.[1].split(' ') ?? [];
  if ((await node([...flags, file], environment)).exitCode !== 0) {
    console.log(`${file}: fails on real Node`);
    continue;
  }
  total['pass on real Node']++;
  const options = ['--json', '--max-schedules', '200', '--allow-child-processes'];
  const { stdout } = await node([...flags, join(root, 'dist/cli.cjs'), 'explain', ...options, file], environment);
  const { orders } = JSON.parse(stdout);
  const failed = orders.find(({ exitCode, problem }) => exitCode !== 0 || problem);
  if (!failed) total['and in every order']++;
  else if (failed !== orders[0]) total['and in the ordinary schedule only']++;
  if (!failed) continue;
  const reason = failed.problem?.message ?? [...failed.stdout, ...failed.stderr].slice(0, 8).join(' ');
  console.log(`${file}: order ${orders.indexOf(failed) + 1} of ${orders.length}: ${reason}`);
}
printTable("Node's own tests", [total]);
