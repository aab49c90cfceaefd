// Runs a script under the real `loopscope run`, for the lessons on blocking.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { type Scratch, scriptEnvironment } from '../explain/scratch.ts';
import { LoopscopeError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { linesOf } from '../model/prediction.ts';
import { readSource } from '../source/text.ts';
import { STALL_THRESHOLD_MS, type ScriptStall, type WatchedRun } from './protocol.ts';

const TIMEOUT_MS = 20_000;
const MAX_OUTPUT_LENGTH = 100_000;

async function headOf(stream: Readable): Promise<string> {
  let text = '';
  for await (const chunk of stream.setEncoding('utf8')) text = (text + String(chunk)).slice(0, MAX_OUTPUT_LENGTH);
  return text;
}

/** The times when the loop could not turn, once the script had started. */
function stallsIn(recording: string, script: string): ScriptStall[] {
  const records = linesOf(recording).filter((line) => line.startsWith('{"type":"finding"') && line.endsWith('}'));
  const findings = new Map(records.map((line) => JSON.parse(line) as Finding).map((each) => [each.id, each]));
  return [...findings.values()]
    .filter(({ kind, phase }) => (kind === 'block' || kind === 'starvation') && phase !== 'main')
    .map(({ culprit, caller, durationMs, route, advice, native }) => {
      const line = [culprit, caller].find((place) => place?.file === script)?.line;
      return { line, durationMs, route, advice, native };
    });
}

export async function runWatched(script: string, scratch: Scratch): Promise<WatchedRun> {
  // All that the script may write to.
  const folder = mkdtempSync(join(scratch.folder, 'run-'));
  const [recording, temporary] = [join(folder, 'recording.ndjson'), join(folder, 'tmp')];
  mkdirSync(temporary);
  const options = ['--threshold', String(STALL_THRESHOLD_MS), '--json', recording];
  const command = [process.execPath, '--require', join(import.meta.dirname, 'learn-guard.cjs'), basename(script)];
  const child = scratch.spawn([join(import.meta.dirname, 'cli.cjs'), 'run', ...options, '--', ...command], {
    cwd: dirname(script),
    env: { ...scriptEnvironment(temporary), NO_COLOR: '1' },
    stdin: undefined,
    stdio: ['pipe', 'pipe'],
  });
  const alarm = setTimeout(() => child.kill('SIGKILL'), TIMEOUT_MS);
  const [stdout, report, [exitCode]] = await Promise.all([
    headOf(child.stdout!),
    headOf(child.stderr!),
    once(child, 'close') as Promise<[number | null]>,
  ]).finally(() => clearTimeout(alarm));
  if (child.killed) {
    const message = `The script was still running after ${TIMEOUT_MS / 1000} s. Close its server, and end its loops.`;
    throw new LoopscopeError('LOOPSCOPE_NEVER_ENDS', message);
  }
  return {
    stdout: linesOf(stdout),
    exitCode: exitCode ?? 1,
    report,
    stalls: stallsIn(readSource(recording) ?? '', script),
  };
}
