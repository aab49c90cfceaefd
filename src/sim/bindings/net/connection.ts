import type { Loop } from '../../loop/loop.ts';
import { errno } from '../../node/bindings.ts';
import { Descriptor } from './descriptor.ts';

/** What the two ends of a connection can hold before a writer has to wait, as measured on Linux. */
const CAPACITY_BYTES = { tcp: 2560 * 1024, pipe: 208 * 1024 };
/** What one Ethernet frame carries. */
const PACKET_BYTES = 1448;

interface Segment {
  content: Buffer | 'end' | 'reset';
  readonly sentAt: number;
}

export interface ConnectionEvents {
  /** There may be something to read. */
  readable(): void;
  /** There may be room to write. */
  writable(): void;
}

/** The kernel's side of one end of a connection: its buffers, and what it does about ends and resets. */
export class Connection {
  events: ConnectionEvents | undefined;
  readonly descriptor: Descriptor;
  readonly #loop: Loop;
  readonly #kind: 'tcp' | 'pipe';
  #peer: Connection = this;
  /** Sent by the peer and not yet read, from `#next` on. */
  #segments: Segment[] = [];
  #next = 0;
  /** How many of them are known to have arrived. */
  #arrived = 0;
  #unreadBytes = 0;
  #hasSentEnd = false;
  #hasReceivedEnd = false;
  #isReset = false;
  #isClosed = false;
  /** Reported once, by the next read or write. */
  #error: string | undefined;

  constructor(loop: Loop, kind: 'tcp' | 'pipe') {
    this.#loop = loop;
    this.#kind = kind;
    this.descriptor = new Descriptor(loop);
  }

  static pair(loop: Loop, kind: 'tcp' | 'pipe'): [Connection, Connection] {
    const [a, b] = [new Connection(loop, kind), new Connection(loop, kind)];
    a.#peer = b;
    b.#peer = a;
    return [a, b];
  }

  /** Makes this end's descriptor ready. TCP may stand for a network; a pipe never does. */
  ready(stream: object, code: string, run: () => void): void {
    this.descriptor.ready(stream, code, this.#kind === 'pipe', run);
  }

  get isReadable(): boolean {
    return this.#next < this.#segments.length || this.#hasReceivedEnd || this.#isReset;
  }

  get nextToRead(): string {
    const content = this.#segments[this.#next]?.content ?? (this.#isReset ? 'reset' : 'end');
    if (typeof content !== 'string') return 'data';
    return content === 'end' ? 'end of data' : 'reset';
  }

  /** Linux wakes a writer once a third of the buffer is free. */
  get isWritable(): boolean {
    return this.#peer.#isClosed || this.#peer.#unreadBytes <= (CAPACITY_BYTES[this.#kind] * 2) / 3;
  }

  /** `POLLHUP`: nothing more can pass in either direction. */
  get hasHungUp(): boolean {
    return (
      this.#isReset || (this.#hasReceivedEnd && (this.#hasSentEnd || (this.#kind === 'pipe' && this.#peer.#isClosed)))
    );
  }

  /** The number of bytes taken, or an error. */
  write(bytes: Uint8Array): number {
    const peer = this.#peer;
    if (peer.#isClosed && this.#kind === 'pipe') return errno('EPIPE');
    if (peer.#isClosed) this.#receiveCertain();
    if (this.#isReset) return errno(this.#takeError() ?? 'EPIPE');
    if (this.#hasSentEnd) return errno('EPIPE');
    if (bytes.length === 0) return 0;
    if (peer.#isClosed) {
      this.#accept('reset');
      return bytes.length;
    }
    const count = Math.min(bytes.length, CAPACITY_BYTES[this.#kind] - peer.#unreadBytes);
    if (count > 0) peer.#accept(Buffer.copyBytesFrom(bytes, 0, count));
    return count;
  }

  end(): void {
    if (this.#hasSentEnd) return;
    this.#hasSentEnd = true;
    this.#peer.#accept('end');
  }

  /** Closing on unread data resets the connection. */
  close(resets = false): void {
    if (this.#isClosed) return;
    if (resets || this.#unreadBytes > 0) this.#peer.#accept('reset');
    else this.end();
    this.#isClosed = true;
    this.#segments = [];
    this.#next = this.#arrived = this.#unreadBytes = 0;
    this.events = undefined;
    this.#peer.events?.writable();
  }

  #accept(content: Segment['content']): void {
    if (this.#isClosed) return;
    this.#segments.push({ content, sentAt: this.#loop.clock.now });
    if (typeof content !== 'string') this.#unreadBytes += content.length;
    this.events?.readable();
  }

  /** Poll has found the socket readable. On loopback all that was sent is there; with a latency, how much is a choice. */
  receive(): void {
    this.#receiveCertain();
    const segments = this.#segments;
    const { minMs } = this.#loop.latencies.net;
    const least = Math.max(this.#arrived, this.#next + 1);
    let most = Math.min(least, segments.length);
    while (most < segments.length && segments[most]!.sentAt + minMs <= this.#loop.clock.now) most++;
    if (most <= this.#arrived) return;

    const cuts: [label: string, count: number][] = [['all that was sent has arrived', most]];
    if (least < most) cuts.push(['only the first write has arrived', least]);
    if (least < most - 1) cuts.push(['all but the last write has arrived', most - 1]);
    const first = segments[this.#next]!;
    const canSplit = this.#arrived === this.#next && first.content.length > PACKET_BYTES;
    if (canSplit) cuts.push(['only the first packet has arrived', least]);
    const chosen = this.#loop.chooseChunk(cuts.map(([label]) => label));
    if (canSplit && chosen === cuts.length - 1) {
      const bytes = first.content as Buffer;
      first.content = bytes.subarray(PACKET_BYTES);
      segments.splice(this.#next, 0, { content: bytes.subarray(0, PACKET_BYTES), sentAt: first.sentAt });
    }
    this.#receiveUpTo(cuts[chosen]![1]);
  }

  #receiveCertain(): void {
    const { clock, latencies } = this.#loop;
    let count = this.#kind === 'pipe' ? this.#segments.length : this.#arrived;
    while (count < this.#segments.length && this.#segments[count]!.sentAt + latencies.net.maxMs <= clock.now) count++;
    this.#receiveUpTo(count);
  }

  #receiveUpTo(count: number): void {
    for (; this.#arrived < count; this.#arrived++) {
      const { content } = this.#segments[this.#arrived]!;
      if (content === 'end') this.#hasReceivedEnd = true;
      if (content !== 'reset' || this.#isReset) continue;
      this.#isReset = true;
      this.#error = this.#hasReceivedEnd && this.#kind === 'tcp' ? 'EPIPE' : 'ECONNRESET';
    }
  }

  /** What `connect` finds, if the server has closed before it accepted. */
  takeEarlyError(): string | undefined {
    this.#receiveCertain();
    return this.#takeError();
  }

  #takeError(): string | undefined {
    const error = this.#error;
    this.#error = undefined;
    return error;
  }

  /** Bytes, or an error or the end, or nothing yet. */
  read(mostBytes: number): Buffer | number | undefined {
    const pieces: Buffer[] = [];
    let count = 0;
    while (this.#next < this.#arrived && count < mostBytes) {
      const segment = this.#segments[this.#next]!;
      const bytes = typeof segment.content === 'string' ? undefined : segment.content;
      const piece = bytes?.subarray(0, mostBytes - count);
      if (piece) pieces.push(piece);
      count += piece?.length ?? 0;
      if (piece?.length === bytes?.length) this.#next++;
      else segment.content = bytes!.subarray(piece!.length);
    }
    this.#forgetRead();
    if (count === 0) {
      if (this.#error === 'ECONNRESET') return errno(this.#takeError()!);
      return this.#hasReceivedEnd || this.#isReset ? errno('EOF') : undefined;
    }
    this.#unreadBytes -= count;
    this.#peer.events?.writable();
    // Node gives each read memory of its own, and some code relies on that.
    const result = Buffer.allocUnsafeSlow(count);
    pieces.reduce((offset, piece) => offset + piece.copy(result, offset), 0);
    return result;
  }

  #forgetRead(): void {
    if (this.#next * 2 < this.#segments.length) return;
    this.#segments = this.#segments.slice(this.#next);
    this.#arrived -= this.#next;
    this.#next = 0;
  }
}
