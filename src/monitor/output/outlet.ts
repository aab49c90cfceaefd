import { writeSync } from 'node:fs';
import { messageOf } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { FORMAT_VERSION, type RecordingRecord } from '../../model/recording.ts';
import { RecordingFile } from '../../model/recording-file.ts';
import { now } from '../clock.ts';
import type { ProcessInfo, Subscription } from '../messages.ts';
import { warn } from '../warn.ts';
import { originAt } from './records.ts';
import { RepeatCap } from './repeat-cap.ts';

/** A pipe takes a write of up to 4096 bytes whole or not at all, so lines stay clear of the host's own. */
const STDERR_STACK_DEPTH = 10;

/** Sends one subscriber its findings, with its own threshold and cap. */
export class Outlet {
  readonly subscription: Subscription;
  readonly #deliver: (finding: Finding) => void;
  readonly #cap = new RepeatCap();
  #file: RecordingFile | undefined;

  constructor(subscription: Subscription, { title, cwd, launcher }: ProcessInfo, deliver: (finding: Finding) => void) {
    this.subscription = subscription;
    this.#deliver = deliver;
    const { file, thresholdMs } = subscription;
    if (file) this.#writing(() => (this.#file = new RecordingFile(file)));
    const format = { type: 'header', format: 'loopscope', version: FORMAT_VERSION } as const;
    this.record({ ...format, ...originAt(now(), 0), node: process.versions.node, title, cwd, thresholdMs, launcher });
  }

  finding({ samples, excerpts, ...plain }: Finding): void {
    const { thresholdMs, source, stderr, listens } = this.subscription;
    if (plain.durationMs < thresholdMs || !this.#cap.admits(plain, now())) return;
    const finding = source && excerpts ? { ...plain, excerpts } : plain;
    this.record(samples ? { ...finding, samples } : finding);
    if (finding.expected) return;
    if (stderr && !finding.launcher) this.#print({ ...finding, stack: finding.stack.slice(0, STDERR_STACK_DEPTH) });
    if (listens) this.#deliver(finding);
  }

  record(record: RecordingRecord): void {
    if (this.#file) this.#writing(() => this.#file?.append(record));
  }

  flushRepeats(): void {
    for (const repeats of this.#cap.takeRepeats(now())) {
      this.record(repeats);
      if (this.subscription.stderr) this.#print(repeats);
    }
  }

  close(): void {
    this.flushRepeats();
    this.#file?.close();
    this.#file = undefined;
  }

  #writing(write: () => void): void {
    try {
      write();
    } catch (error) {
      warn(
        'LOOPSCOPE_UNWRITABLE',
        `Records are being lost (${messageOf(error)}). Make room, or record to another file.`,
      );
    }
  }

  #print(record: RecordingRecord): void {
    try {
      writeSync(2, `${JSON.stringify(record)}\n`);
    } catch {
      // A full or closed stderr loses the line. Waiting for it could hold up the host's exit.
    }
  }
}
