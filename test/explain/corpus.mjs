// The ordering corpus: small programs, and what real Node prints for them.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const corpus = join(import.meta.dirname, 'fixtures/corpus');
export const recordingFile = join(corpus, 'recorded.json');
export const cases = JSON.parse(readFileSync(join(corpus, 'cases.json'), 'utf8'));
/** For each release line, the release that was recorded and each program's outputs, with lines joined by ` | `. */
export const recordings = JSON.parse(readFileSync(recordingFile, 'utf8'));

/** The distinct outputs of some runs on this Node. */
export async function observe(file, runs) {
  const outputs = new Set();
  for (let run = 0; run < runs; run++) {
    const stdout = await new Promise((resolve) =>
      execFile(process.execPath, [join(corpus, file)], (_, text) => resolve(text)),
    );
    outputs.add(stdout.trimEnd().split('\n').join(' | '));
  }
  return [...outputs];
}
