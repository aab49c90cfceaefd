import { GONE, type StreamFd } from './standard-stream.ts';

const MAX_QUEUED_BYTES = 1024 * 1024;

/** Gives the number of bytes written, which is 0 while the stream is full. */
export type LineWriter = (fd: StreamFd, lines: Uint8Array[]) => number | Promise<number>;

/** Holds the lines for one standard stream until it takes them, and counts those that it has no room for. */
export class LineQueue {
  readonly #fd: StreamFd;
  readonly #write: LineWriter;
  readonly #lineForLoss: (count: number) => string;
  #lines: Uint8Array[] = [];
  #bytes = 0;
  #dropped = 0;
  #writing: Promise<void> | null = null;

  constructor(fd: StreamFd, write: LineWriter, lineForLoss: (count: number) => string) {
    this.#fd = fd;
    this.#write = write;
    this.#lineForLoss = lineForLoss;
  }

  push(line: string): void {
    if (this.#bytes > MAX_QUEUED_BYTES) this.#dropped++;
    else this.#add(line);
    void this.flush();
  }

  /** Writes what the stream takes now. Call it again later for the rest. */
  flush(): Promise<void> | null {
    if (this.#writing || this.#lines.length === 0) return this.#writing;
    const written = this.#write(this.#fd, this.#lines);
    if (typeof written === 'number') return this.#advance(written);
    this.#writing = written.then((bytes) => {
      this.#writing = null;
      return this.#advance(bytes) ?? undefined;
    });
    return this.#writing;
  }

  #add(line: string): void {
    // Not a Buffer, whose whole pool would be copied along with it to another thread.
    const bytes = new TextEncoder().encode(`${line}\n`);
    this.#lines.push(bytes);
    this.#bytes += bytes.length;
  }

  #advance(written: number): Promise<void> | null {
    let left = written === GONE ? this.#bytes : written;
    let done = 0;
    this.#bytes -= left;
    for (; left > 0 && left >= (this.#lines[done] as Uint8Array).length; done++)
      left -= (this.#lines[done] as Uint8Array).length;
    this.#lines = this.#lines.slice(done);
    if (left > 0) this.#lines[0] = (this.#lines[0] as Uint8Array).slice(left);
    if (this.#dropped > 0 && this.#lines.length === 0) {
      this.#add(this.#lineForLoss(this.#dropped));
      this.#dropped = 0;
    }
    return done > 0 && left === 0 ? this.flush() : null;
  }
}
