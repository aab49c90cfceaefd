import { headline } from '../../model/describe.ts';
import type { Finding } from '../../model/finding.ts';
import type { RecordingRecord } from '../../model/recording.ts';
import { now } from '../clock.ts';
import type { ProcessInfo, Subscription } from '../messages.ts';
import { headerRecord } from './records.ts';
import { RecordingWriter } from './recording-writer.ts';
import { RepeatCap } from './repeat-cap.ts';
import { streamNamedBy } from './standard-stream.ts';
import type { StandardStreams } from './streams.ts';

/** A pipe takes a write of up to this size whole or not at all, so such a line never mixes with the host's own. */
const PIPE_BUF = 4096;
const STACK_DEPTHS_IN_LOG = [10, 3, 0];

/** Sends one subscriber its findings, with its own threshold and cap. */
export class FindingSink {
  readonly subscription: Subscription;
  readonly #process: ProcessInfo;
  readonly #deliver: (finding: Finding) => void;
  readonly #cap = new RepeatCap();
  /** For findings that only a recording gets, and so their repeats too. */
  readonly #quietCap = new RepeatCap();
  readonly #file: RecordingWriter | undefined;
  /** Where lines go among the host's own: stderr, or a recording that names a standard stream. */
  readonly #log: ((line: string) => void) | undefined;
  #hasLogged = false;

  constructor(
    subscription: Subscription,
    process: ProcessInfo,
    streams: StandardStreams,
    deliver: (finding: Finding) => void,
  ) {
    this.subscription = subscription;
    this.#process = process;
    this.#deliver = deliver;
    const { file, stderr, thresholdMs } = subscription;
    const fd = file ? streamNamedBy(file) : stderr ? 2 : null;
    if (fd) this.#log = (line) => streams.push(fd, line);
    else if (file) this.#file = new RecordingWriter(file, subscription.lossMarker);
    this.record(headerRecord(process, thresholdMs));
  }

  finding({ samples, excerpts, ...plain }: Finding): void {
    const { thresholdMs, source, file, listens } = this.subscription;
    const isQuiet = plain.expected || plain.launcher;
    if (plain.durationMs < thresholdMs || !(isQuiet ? this.#quietCap : this.#cap).admits(plain, now())) return;
    const finding = source && excerpts ? { ...plain, excerpts } : plain;
    const logged = {
      ...finding,
      level: finding.ongoing ? 'error' : 'warn',
      message: headline(finding, this.#process.cwd),
    };
    this.#file?.append(samples ? { ...logged, samples } : logged);
    if (this.#log && (file || !isQuiet)) {
      const lines = STACK_DEPTHS_IN_LOG.map((depth) =>
        JSON.stringify({ ...logged, stack: finding.stack.slice(0, depth) }),
      );
      this.#log(lines.find((line) => Buffer.byteLength(line) < PIPE_BUF) ?? (lines.at(-1) as string));
      this.#hasLogged = true;
    }
    if (listens && !finding.expected) this.#deliver(finding);
  }

  record(record: RecordingRecord): void {
    this.#file?.append(record);
    // A plain log gets only what bears on the findings in it.
    const bearsOnLog = this.#hasLogged && (record.type === 'repeats' || record.type === 'listening');
    if (this.subscription.file || bearsOnLog) this.#log?.(JSON.stringify(record));
  }

  flushRepeats(): void {
    for (const repeats of this.#cap.takeRepeats(now())) this.record(repeats);
    for (const repeats of this.#quietCap.takeRepeats(now())) if (this.subscription.file) this.record(repeats);
  }

  close(): void {
    this.flushRepeats();
    this.#file?.close();
  }
}
