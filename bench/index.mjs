// Runs every bench/*.bench.mjs in turn, or those whose names contain an argument: npm run bench -- json
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';

const wanted = process.argv.slice(2);
const all = readdirSync(import.meta.dirname).filter((file) => file.endsWith('.bench.mjs'));
const chosen = all.filter((file) => wanted.length === 0 || wanted.some((name) => file.includes(name)));
if (chosen.length === 0) {
  console.error(`No benchmark matches. There are: ${all.join(', ')}`);
  process.exitCode = 2;
}
for (const file of chosen) {
  const { status } = spawnSync(process.execPath, [join(import.meta.dirname, file)], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
