// When two runs count as having given the same output.
import { createHash } from 'node:crypto';
import type { RunResult } from './protocol.ts';

type Outcome = Pick<RunResult, 'stdout' | 'stderr' | 'exitCode' | 'problem'>;

/** Node gives most of its warnings once in a process, and with the process's id. */
const NODE_WARNING = /^\((node:\d+\)|Use `node )/;

export const withoutWarnings = (stderr: readonly string[]): string[] =>
  stderr.filter((line) => !NODE_WARNING.test(line));

/** A digest, so that telling many long outputs apart does not take a copy of each. */
export function outcomeOf({ stdout, stderr, exitCode, problem }: Outcome): string {
  const text = JSON.stringify([stdout, problem ? [] : withoutWarnings(stderr), exitCode, problem?.code]);
  return createHash('sha1').update(text).digest('base64');
}

export const withoutFrames = (lines: string[]): string[] => lines.filter((line) => !/^\s+at .*[\d)]( \{)?$/.test(line));

/** Tracing adds a frame to the stack of an error that a listener prints. */
export const tracedOutcomeOf = (result: Outcome): string =>
  outcomeOf({ ...result, stdout: withoutFrames(result.stdout), stderr: withoutFrames(result.stderr) });

/** The orders of one script print mostly the same lines. This keeps each of them once. */
export class SharedLines {
  readonly #lines = new Map<string, string>();

  share({ stdout, stderr, trace }: RunResult): void {
    for (const lines of [stdout, stderr]) lines.forEach((line, index) => (lines[index] = this.#shared(line)));
    for (const line of trace?.output ?? []) line.text = this.#shared(line.text);
  }

  #shared(line: string): string {
    if (!this.#lines.has(line)) this.#lines.set(line, line);
    return this.#lines.get(line)!;
  }
}
