import { readdirSync, readFileSync, readlinkSync, realpathSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { LoopscopeError } from '../model/errors.ts';
import { notARecording, RecordingFile } from '../model/recording-file.ts';

/** A running monitor writes a window every 10 s. */
const STILL_WRITING_MS = 30_000;

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Null where the system does not tell. */
function hasOpen(pid: number, file: string): boolean | null {
  try {
    return readdirSync(`/proc/${pid}/fd`).some((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`) === file);
  } catch {
    return null;
  }
}

/** One of the recording's own processes that may still append to it. */
function activeWriter(file: string, text: string): string | undefined {
  const isFresh = Date.now() - statSync(file).mtimeMs < STILL_WRITING_MS;
  const writers = new Set(text.match(/(?<="hostname":")[^"]*","pid":\d+/g));
  for (const [host, pid] of Array.from(writers, (writer) => writer.split('","pid":'))) {
    const isActive =
      host === hostname() ? isAlive(Number(pid)) && (hasOpen(Number(pid), realpathSync(file)) ?? isFresh) : isFresh;
    if (isActive) return `process ${pid} on ${host}`;
  }
  return undefined;
}

/** Empties an earlier recording for `work`, and puts it back if nothing takes its place, as after a mistyped command. */
export async function replacingRecording<T>(file: string, work: () => Promise<T>): Promise<T> {
  new RecordingFile(file).close();
  if (!statSync(file).isFile()) {
    const message = `${file} is not a regular file, so it cannot be read back. Choose a file.`;
    throw new LoopscopeError('LOOPSCOPE_UNWRITABLE', message);
  }
  const earlier = readFileSync(file);
  const text = earlier.toString('latin1');
  // A service's log can open with a finding, and go on with the service's own lines.
  if (/\n(?!\{"type":|\s|.{0,8}$)/.test(text)) throw notARecording(file);
  const writer = activeWriter(file, text);
  if (writer) {
    const message = `${file} is being written by ${writer}, so it was left as it is. Choose another file.`;
    throw new LoopscopeError('LOOPSCOPE_RECORDING_IN_USE', message);
  }
  truncateSync(file);
  try {
    return await work();
  } finally {
    if (statSync(file, { throwIfNoEntry: false })?.size === 0) writeFileSync(file, earlier);
  }
}
