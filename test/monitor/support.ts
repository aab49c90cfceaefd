import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { vi } from 'vitest';
import { RecordingReader } from '../../src/model/recording-reader.ts';
import { loopscope, root, scratchDir } from '../support.ts';

/**
 * A statement that computes for a while, on one line and in no function of its own. It also has a least amount of work
 * to do, as on a crowded machine the time that it spends waiting for a core is not counted as the code's.
 */
export const spin = (ms = 300) =>
  `for (let n = 0, end = Date.now() + ${ms}; ++n % 50000 || n < ${ms * 9e5} || Date.now() < end; );`;

/** Writes files into a new folder in which `loopscope` can be imported. */
export function project(files, folder = '') {
  const dir = join(scratchDir(), folder);
  mkdirSync(join(dir, 'node_modules'), { recursive: true });
  symlinkSync(root, join(dir, 'node_modules/loopscope'), 'junction');
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}

/** The line of `file` that carries a comment such as `// CULPRIT`. */
export function marked(file, marker = 'CULPRIT') {
  const line =
    readFileSync(file, 'utf8')
      .split('\n')
      .findIndex((text) => text.includes(`// ${marker}`)) + 1;
  if (line === 0) throw new Error(`${file} has no ${marker}`);
  return { file, line };
}

export function readRecording(file) {
  const reader = new RecordingReader();
  reader.write(existsSync(file) ? readFileSync(file, 'utf8') : '');
  return reader.read();
}

/** Runs `loopscope run` in `dir`. `findings` are those after start-up, longest first. */
export async function record(dir, args, options = {}) {
  const file = join(scratchDir(), 'recording.ndjson');
  const result = await loopscope(['run', '--threshold', '100', '--json', file, ...args], { cwd: dir, ...options });
  const recording = readRecording(file);
  const findings = recording.findings.filter(
    ({ phase, launcher, kind }) => phase !== 'main' && !launcher && kind !== 'paused',
  );
  return { ...result, file, recording, findings: findings.sort((a, b) => b.durationMs - a.durationMs) };
}

export const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 25 });
