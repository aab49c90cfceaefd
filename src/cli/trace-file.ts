import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { resolve } from 'node:path';
import { LoopscopeError, messageOf } from '../model/errors.ts';

/** Each watched thread appends its events, each after a comma, so the array opens with one that shows nothing. */
const OPENING = '[{"ph":"M","name":"loopscope"}';

function isReplaceable(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats || !stats.isFile() || stats.size === 0) return !stats || stats.isFile();
  const start = Buffer.alloc(OPENING.length);
  const descriptor = openSync(file, 'r');
  readSync(descriptor, start);
  closeSync(descriptor);
  return start.toString() === OPENING;
}

/**
 * Gives `work` a file for watched threads to append to, which then becomes the trace at `wanted`. An earlier trace
 * stays if nothing takes its place. `otherOutputs` are the other files that the command writes.
 */
export async function whileTracing<T>(
  wanted: string | undefined,
  otherOutputs: (string | undefined)[],
  work: (file: string | undefined) => Promise<T>,
): Promise<T> {
  if (wanted === undefined) return work(undefined);
  const file = resolve(wanted);
  const partial = `${file}.${process.pid}.partial`;
  const refuse = (why: string) =>
    new LoopscopeError('LOOPSCOPE_UNWRITABLE', `Cannot write the trace to ${file}: ${why}. Choose another file.`);
  if (otherOutputs.some((other) => other !== undefined && resolve(other) === file))
    throw refuse('another option writes to it');
  try {
    if (!isReplaceable(file)) throw new Error('it exists, and is not a trace');
    writeFileSync(partial, OPENING, { mode: 0o600 });
  } catch (error) {
    throw refuse(messageOf(error));
  }
  try {
    return await work(partial);
  } finally {
    if (existsSync(partial) && (statSync(partial).size > OPENING.length || !existsSync(file))) {
      appendFileSync(partial, '\n]\n');
      renameSync(partial, file);
    }
    rmSync(partial, { force: true });
  }
}
