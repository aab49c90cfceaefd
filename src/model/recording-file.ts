import { closeSync, constants, fstatSync, openSync, readSync, type Stats, writeSync } from 'node:fs';
import { LoopscopeError, messageOf } from './errors.ts';
import type { RecordingRecord } from './recording.ts';

/** After log rotation, a recording can start with any record. */
const RECORD_START = /^\s*\{"type":"(?:header","format":"loopscope"|finding","id":|[\w-]+","time":"[^"]*","hostname":)/;
/** Source lines and routes are nobody else's business. */
const OWNER_ONLY = 0o600;

/** Appends whole records to a recording. Any number of processes may share the file. */
export class RecordingFile {
  readonly #descriptor: number;
  readonly #stats: Stats;
  #endsMidLine = false;

  /** Refuses a file that holds anything but a recording. */
  constructor(path: string) {
    const { O_APPEND, O_CREAT, O_NONBLOCK, O_RDWR } = constants;
    try {
      // A named pipe that is full must lose the record, not hold up its writer.
      this.#descriptor = openSync(path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK, OWNER_ONLY);
    } catch (error) {
      const message = `Cannot write the recording (${messageOf(error)}). Choose a file in a folder that you can write to.`;
      throw new LoopscopeError('LOOPSCOPE_UNWRITABLE', message, { cause: error });
    }
    this.#stats = fstatSync(this.#descriptor);
    if (!this.#stats.isFile() || this.#stats.size === 0) return;
    if (!RECORD_START.test(this.#read(0, 256))) {
      this.close();
      throw notARecording(path);
    }
    this.#endsMidLine = this.#read(this.#stats.size - 1, 1) !== '\n';
  }

  /** A host can close any descriptor, and then its number goes to the next file that is opened. */
  get isStillOpen(): boolean {
    try {
      const { dev, ino } = fstatSync(this.#descriptor);
      return dev === this.#stats.dev && ino === this.#stats.ino;
    } catch {
      return false;
    }
  }

  /** One write, so that records from several processes do not interleave. Throws unless all of it was written. */
  append(record: RecordingRecord): void {
    const bytes = Buffer.from(`${this.#endsMidLine ? '\n' : ''}${JSON.stringify(record)}\n`);
    this.#endsMidLine = writeSync(this.#descriptor, bytes) < bytes.length;
    if (this.#endsMidLine) throw new Error('there was room for only part of a record');
  }

  close(): void {
    if (this.isStillOpen) closeSync(this.#descriptor);
  }

  #read(position: number, length: number): string {
    const buffer = Buffer.alloc(length);
    return buffer.toString('utf8', 0, readSync(this.#descriptor, buffer, 0, length, position));
  }
}

export function notARecording(path: string): LoopscopeError {
  const message = `${path} exists and is not a recording, so it was left as it is. Choose another file.`;
  return new LoopscopeError('LOOPSCOPE_NOT_A_RECORDING', message);
}
