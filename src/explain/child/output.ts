import { readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { OutputLine } from '../../model/trace.ts';
import { forReal } from '../../sim/api/enumerate.ts';

type StreamName = OutputLine['stream'];

const STREAMS = ['stdout', 'stderr'] as const;
const bytes = Buffer.alloc(1 << 16);
const strayPositions = { stdout: 0, stderr: 0 };
let current: Output | undefined;

/** The streams stay Node's own, so a write still calls back in a tick. Only the last step is replaced. */
export function captureStandardStreams(): void {
  for (const name of STREAMS) {
    process[name]._write = (chunk: Buffer | string, encoding, done) => {
      current?.write(name, typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk);
      done();
    };
  }
}

/** What one run prints, as lines. */
export class Output {
  readonly lines: Record<StreamName, string[]> = { stdout: [], stderr: [] };
  byteCount = 0;
  readonly #unfinished = { stdout: '', stderr: '' };
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  readonly #onLine: (stream: StreamName, text: string) => void;
  readonly #onWrite: (stream: StreamName, unfinished: string) => void;

  constructor(
    onLine: (stream: StreamName, text: string) => void,
    onWrite: (stream: StreamName, unfinished: string) => void,
  ) {
    this.#onLine = onLine;
    this.#onWrite = onWrite;
  }

  open(): void {
    this.#readStray(() => {});
    // oxlint-disable-next-line typescript/no-this-alias -- the streams outlive each run
    current = this;
  }

  write(stream: StreamName, chunk: Buffer): void {
    this.collectStray();
    this.#append(stream, chunk);
    this.#onWrite(stream, this.#unfinished[stream]);
  }

  /** Both streams are files, so what is written straight to their descriptors can be read back. */
  collectStray(): void {
    this.#readStray((stream, chunk) => this.#append(stream, chunk));
  }

  close(): void {
    current = undefined;
    this.collectStray();
    for (const stream of STREAMS) if (this.#unfinished[stream]) this.#append(stream, Buffer.from('\n'));
  }

  #readStray(use: (stream: StreamName, chunk: Buffer) => void): void {
    for (const [index, stream] of STREAMS.entries()) {
      const read = () => readSync(1 + index, bytes, 0, bytes.length, strayPositions[stream]);
      for (let length = forReal(read); length > 0; length = forReal(read)) {
        strayPositions[stream] += length;
        use(stream, bytes.subarray(0, length));
      }
    }
  }

  #append(stream: StreamName, chunk: Buffer): void {
    this.byteCount += chunk.length;
    const lines = this.#decoders[stream].write(chunk).split('\n');
    lines[0] = this.#unfinished[stream] + lines[0];
    this.#unfinished[stream] = lines.pop()!;
    for (const line of lines) {
      const text = line.replace(/\r$/, '');
      this.lines[stream].push(text);
      this.#onLine(stream, text);
    }
  }
}
