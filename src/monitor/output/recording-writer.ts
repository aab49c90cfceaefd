import { rmSync } from 'node:fs';
import { messageOf } from '../../model/errors.ts';
import type { RecordingRecord } from '../../model/recording.ts';
import { RecordingFile } from '../../model/recording-file.ts';
import { now } from '../clock.ts';
import { warn } from '../warn.ts';
import { lostRecord } from './records.ts';

/** Appends to a recording. It counts the records that could not be written, and says so once it can. */
export class RecordingWriter {
  readonly #path: string;
  readonly #lossMarker: string | undefined;
  #file: RecordingFile | undefined;
  #lost = 0;
  #reason = '';

  /** `lossMarker` is a file to delete at the first loss: that works even when the disk is full. */
  constructor(path: string, lossMarker: string | undefined) {
    this.#path = path;
    this.#lossMarker = lossMarker;
  }

  append(record: RecordingRecord): void {
    try {
      if (!this.#file?.isStillOpen) this.#file = new RecordingFile(this.#path);
      if (this.#lost > 0) this.#file.append(lostRecord(this.#lost, this.#reason, now()));
      this.#lost = 0;
      this.#file.append(record);
    } catch (error) {
      this.#lost++;
      this.#reason = messageOf(error);
      warn('LOOPSCOPE_UNWRITABLE', `Records are being lost (${this.#reason}). Make room, or record to another file.`);
      if (this.#lossMarker) rmSync(this.#lossMarker, { force: true });
    }
  }

  close(): void {
    this.#file?.close();
  }
}
