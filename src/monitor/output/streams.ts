import { appendFileSync } from 'node:fs';
import { now } from '../clock.ts';
import { LineQueue, type LineWriter } from './line-queue.ts';
import { lostRecord } from './records.ts';
import type { StreamFd } from './standard-stream.ts';

function appendTo(file: string, lines: Uint8Array[]): number {
  const bytes = Buffer.concat(lines);
  try {
    appendFileSync(file, bytes);
    return bytes.length;
  } catch {
    return 0;
  }
}

/** The process's two standard streams, as all its monitors share them. */
export class StandardStreams {
  readonly #queues: Record<StreamFd, LineQueue>;

  /** `errorLog` is a file that stands for standard error. */
  constructor(writeToStream: LineWriter, errorLog: string | undefined) {
    const write: LineWriter = (fd, lines) =>
      fd === 2 && errorLog ? appendTo(errorLog, lines) : writeToStream(fd, lines);
    const lineForLoss = (count: number) => JSON.stringify(lostRecord(count, 'nobody read the stream', now()));
    this.#queues = { 1: new LineQueue(1, write, lineForLoss), 2: new LineQueue(2, write, lineForLoss) };
  }

  push(fd: StreamFd, line: string): void {
    this.#queues[fd].push(line);
  }

  async flush(): Promise<void> {
    const [output, error] = [this.#queues[1].flush(), this.#queues[2].flush()];
    await output;
    await error;
  }
}
