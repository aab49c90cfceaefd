import { closeSync, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { LoopscopeError, messageOf } from './errors.ts';
import type { RecordingRecord } from './recording.ts';

/** After log rotation, a recording can start with any record. */
const RECORD_START = /^\s*\{"type":"(?:header","format":"loopscope"|(?:window|repeats)","time":|finding","id":)/;

/** Appends whole records to a recording. Any number of processes may share the file. */
export class RecordingFile {
  readonly #descriptor: number;
  #endsMidLine = false;

  /** Refuses a file that holds anything but a recording. */
  constructor(path: string) {
    try {
      this.#descriptor = openSync(path, 'a+');
    } catch (error) {
      const message = `Cannot write the recording (${messageOf(error)}). Choose a file in a folder that you can write to.`;
      throw new LoopscopeError('LOOPSCOPE_UNWRITABLE', message, { cause: error });
    }
    const stats = fstatSync(this.#descriptor);
    if (!stats.isFile() || stats.size === 0) return;
    if (!RECORD_START.test(this.#read(0, 256))) {
      this.close();
      throw notARecording(path);
    }
    this.#endsMidLine = this.#read(stats.size - 1, 1) !== '\n';
  }

  /** One write, so that records from several processes do not interleave. */
  append(record: RecordingRecord): void {
    const bytes = Buffer.from(`${this.#endsMidLine ? '\n' : ''}${JSON.stringify(record)}\n`);
    this.#endsMidLine = writeSync(this.#descriptor, bytes) < bytes.length;
  }

  close(): void {
    closeSync(this.#descriptor);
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
