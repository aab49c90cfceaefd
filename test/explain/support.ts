import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loopscope, scratchDir } from '../support.ts';

/** Far beyond what any of these searches needs, so that a loaded machine does not cut one short. */
export const PATIENT = ['--max-seconds', '100', '--timeout', '60'];

export async function explainFile(file, ...options) {
  const { stdout, stderr, status } = await loopscope(['explain', '--json', ...PATIENT, ...options, file]);
  const result = JSON.parse(stdout);
  return { ...result, stderr, status, outputs: result.orders.map((order) => order.stdout.join(' | ')) };
}

/** Writes the files into a new folder and gives the path of the first. */
export function scriptOf(files) {
  const folder = scratchDir();
  const entries = Object.entries(typeof files === 'string' ? { 'script.cjs': files } : files);
  for (const [name, text] of entries) writeFileSync(join(folder, name), text);
  return join(folder, entries[0][0]);
}

export const explain = (files, ...options) => explainFile(scriptOf(files), ...options);
