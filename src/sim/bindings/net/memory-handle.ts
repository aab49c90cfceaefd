import { isUint8Array } from 'node:util/types';
import type { Loop } from '../../loop/loop.ts';
import { errno, ownerOf } from '../../node/bindings.ts';
import type { NativeRequest, NativeStream } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { absolute } from '../fs/calls.ts';
import { HANDLE_METHODS, HandleModel } from '../handle-model.ts';
import { isShared, listenForReal } from '../outside/real-clients.ts';
import { callNative, dropModel, standInFor } from '../stand-in.ts';
import { type Address, bindResultOf, canonical, describeInto, isIpv6, isWildcard } from './addresses.ts';
import type { Connection } from './connection.ts';
import { Descriptor } from './descriptor.ts';
import { type Accepted, Listener } from './listener.ts';
import { type BoundAddress, networkOf } from './network.ts';
import { Reader } from './reader.ts';
import {
  bytesOfWrite,
  pipeClass,
  readOf,
  reportRead,
  reportWrite,
  SOCKET_TYPE,
  tcpClass,
  WRITE_METHODS,
} from './stream-base.ts';
import { Writer } from './writer.ts';

const SHARED_METHODS = [
  ...HANDLE_METHODS,
  ...WRITE_METHODS,
  'listen',
  'readStart',
  'readStop',
  'shutdown',
  'useUserBuffer',
];
const FIELDS = ['bytesRead', 'bytesWritten', 'writeQueueSize'];
const standInForPipe = standInFor(SHARED_METHODS, FIELDS);
const standInForTcp = standInFor(
  [...SHARED_METHODS, 'getsockname', 'getpeername', 'reset', 'setTypeOfService', 'getTypeOfService'],
  FIELDS,
);

/** Node gives a handle the program's own read buffer before it is known where the handle will connect. */
export const userBuffers = new WeakMap<object, Uint8Array>();

/** The flags of `uv_tcp_bind`. */
const IPV6_ONLY = 1;
const REUSE_PORT = 2;

/** A name that begins with a zero byte is no file. */
export const pipeAddress = (path: string): Address => ({
  address: path.startsWith('\0') ? path : absolute(path),
  port: 0,
});

/** Answers for a TCP or pipe handle whose other end is in the simulation too. The native handle opens no socket. */
export class MemoryHandle extends HandleModel<NativeStream> {
  bytesRead = 0;
  bytesWritten = 0;
  name = 'a client socket';
  /** Takes the bytes in place of `onread`, as the HTTP server's parser does. */
  consumer: ((bytes: Buffer) => void) | undefined;
  binding: BoundAddress | undefined;
  readonly #isPipe: boolean;
  #remote: Address | undefined;
  #listener: Listener | undefined;
  #connection: Connection | undefined;
  #reader: Reader | undefined;
  #writer: Writer | undefined;
  #connecting: ((status: number) => void) | undefined;
  #userBuffer: Uint8Array | undefined;
  #wantsToRead = false;
  #resets = false;
  #typeOfService = 0;
  #realPort = 0;
  #onconnection: NativeStream['onconnection'] | undefined;

  constructor(loop: Loop, native: NativeStream) {
    super(loop, native, 'a socket');
    this.#userBuffer = userBuffers.get(native);
    this.#isPipe = native instanceof pipeClass();
    (this.#isPipe ? standInForPipe : standInForTcp)(native, this);
  }

  protected get noun(): string {
    return this.#listener ? 'a server' : this.name;
  }

  protected get isActive(): boolean {
    return this.#listener !== undefined || Boolean(this.#reader?.isReading);
  }

  protected get hasRequests(): boolean {
    return this.#connecting !== undefined || Boolean(this.#writer?.hasRequests);
  }

  get writeQueueSize(): number {
    return this.#writer?.queuedBytes ?? 0;
  }

  get readLimit(): number | undefined {
    return this.#userBuffer?.length;
  }

  bindTo(address: string, port: number, flags = 0): number {
    const status = bindResultOf(address) || (isShared() ? this.#bindForReal(address, port, flags) : 0);
    if (status !== 0) return status;
    this.binding = {
      address: canonical(address),
      port: port || this.#realPort || networkOf(this.loop).freePort(),
      isIpv6Only: (flags & IPV6_ONLY) !== 0,
      sharesPort: (flags & REUSE_PORT) !== 0,
    };
    return 0;
  }

  #bindForReal(address: string, port: number, flags: number): number {
    const bound = { port: 0 };
    const status = forReal(() => callNative(this.native, isIpv6(address) ? 'bind6' : 'bind', address, port, flags));
    callNative(this.native, 'getsockname', bound);
    this.#realPort = bound.port;
    return status as number;
  }

  listen(backlog: number): number {
    if (!this.binding) return errno('EINVAL');
    this.#onconnection = this.native.onconnection;
    const listener = new Listener(this.loop, this.binding, (accepted) => this.enter(() => this.#accept(accepted)));
    const status = isShared() ? listenForReal(this, backlog, (callback) => this.enter(callback)) : 0;
    if (status !== 0) return status;
    if (!networkOf(this.loop).listen(listener)) return errno('EADDRINUSE');
    this.#listener = listener;
    this.entry.description = `a server listening on ${placeOf(this.binding)}`;
    this.update();
    return 0;
  }

  #accept({ connection, local, remote }: Accepted): void {
    const client = new MemoryHandle(this.loop, new (this.#isPipe ? pipeClass() : tcpClass())(SOCKET_TYPE));
    client.name = "a server's socket";
    client.entry.description = `a connection accepted on ${placeOf(local)}`;
    client.binding = local;
    client.#remote = remote;
    client.#attach(connection);
    this.#onconnection!.call(this.native, 0, client.native);
  }

  /** `failure` is the error for when nothing listens there. */
  connectTo(request: NativeRequest, target: Address, failure: string): number {
    const network = networkOf(this.loop);
    const listener = network.find(target);
    this.entry.description = `a socket connected to ${placeOf(target)}`;
    if (!this.#isPipe && (!this.binding || isWildcard(this.binding.address))) {
      const address = target.address.startsWith('127.') ? '127.0.0.1' : target.address;
      this.binding = { address, port: this.binding?.port ?? network.freePort() };
    }
    const connection = (this.#connection = listener?.connect(this.binding ?? target, target));
    this.#connecting = (status) => request.oncomplete(status, this.native, request, status === 0, status === 0);
    const run = () => {
      const done = this.#connecting;
      if (!done) return;
      this.#connecting = undefined;
      const error = connection ? connection.takeEarlyError() : failure;
      if (connection && !error) {
        this.#remote = target;
        this.#attach(connection);
      }
      this.enter(() => done(error ? errno(error) : 0));
    };
    const code = connection ? 'net.connect' : 'net.connect (refused)';
    const descriptor = connection?.descriptor ?? new Descriptor(this.loop);
    descriptor.watch();
    // A path that leads nowhere fails inside `connect`, and libuv reports that in the pending phase.
    if (this.#isPipe && !connection) this.loop.pending(code, run);
    else descriptor.ready(this, code, this.#isPipe, run);
    this.update();
    return 0;
  }

  #attach(connection: Connection): void {
    const reader = (this.#reader = new Reader(this.loop, connection, this));
    const writer = (this.#writer = new Writer(this.loop, connection));
    this.#connection = connection;
    connection.events = { readable: () => reader.arm(), writable: () => writer.arm() };
    if (this.#wantsToRead) reader.start();
  }

  /** The other end turns out to be outside the simulation. */
  giveBack(): void {
    const { binding, native } = this;
    this.leave();
    dropModel(native);
    if (!binding || this.#realPort) return;
    const port = networkOf(this.loop).owns(binding) ? 0 : binding.port;
    forReal(() => callNative(native, isIpv6(binding.address) ? 'bind6' : 'bind', binding.address, port, 0));
  }

  getsockname(into: object): number {
    return this.binding ? describeInto(into, this.binding) : errno('EBADF');
  }

  getpeername(into: object): number {
    return this.#remote ? describeInto(into, this.#remote) : errno('ENOTCONN');
  }

  setTypeOfService(value: number): number {
    this.#typeOfService = value;
    return 0;
  }

  getTypeOfService(): number {
    return this.#typeOfService;
  }

  readStart(): number {
    this.#wantsToRead = true;
    if (!this.isClosed) this.#reader?.start();
    this.update();
    return 0;
  }

  readStop(): number {
    this.#wantsToRead = false;
    this.#reader?.stop();
    this.update();
    return 0;
  }

  useUserBuffer(buffer: Uint8Array): void {
    this.#userBuffer = buffer;
  }

  hungUp(): void {
    this.#writer?.hungUp();
  }

  deliver(result: Buffer | number): void {
    this.enter(() => {
      const { native } = this;
      if (typeof result !== 'number') {
        this.bytesRead += result.length;
        if (this.consumer) return this.consumer(result);
        this.#userBuffer?.set(result);
      }
      const next = reportRead(native, native.onread, readOf(result));
      if (this.#userBuffer && isUint8Array(next)) this.#userBuffer = next;
    });
  }

  writeBuffer(given: NativeRequest | null, bytes: Uint8Array): number | object {
    const request = given ?? ({ writeStatus: null } as unknown as NativeRequest);
    const done = (status: number) => this.enter(() => request.oncomplete(status));
    const status = this.#writer ? this.#writer.write(bytes, done) : errno('EBADF');
    if (!status) this.bytesWritten += bytes.length;
    reportWrite(bytes.length, status === undefined);
    if (status !== undefined) return status;
    this.update();
    return given ? 0 : request;
  }

  static {
    for (const method of WRITE_METHODS.filter((name) => name !== 'writeBuffer')) {
      function write(this: MemoryHandle, request: NativeRequest | null, data: unknown, areAllBuffers: unknown) {
        return this.writeBuffer(request, bytesOfWrite(method, data, areAllBuffers));
      }
      Object.assign(MemoryHandle.prototype, { [method]: write });
    }
  }

  shutdown(request: NativeRequest): number {
    const status = this.#writer?.shutdown((result) => this.enter(() => request.oncomplete(result)));
    this.update();
    return status ?? errno('ENOTCONN');
  }

  reset(done?: () => void): number {
    this.#resets = true;
    this.close(done);
    return 0;
  }

  /** A server that outlives the run can then listen again in the next. */
  override abandon(): void {
    if (this.#listener) Object.assign(ownerOf<object>(this.native) ?? {}, { _handle: null, _connections: 0 });
    super.abandon();
  }

  protected release(): ((status: number) => void)[] {
    const cancelled = [...(this.#connecting ? [this.#connecting] : []), ...(this.#writer?.cancel() ?? [])];
    this.#connecting = undefined;
    this.loop.kernel.cancel(this);
    this.#reader?.stop();
    this.#connection?.close(this.#resets);
    this.#listener?.close();
    if (this.#listener) networkOf(this.loop).remove(this.#listener);
    return cancelled;
  }
}

const placeOf = ({ address, port }: Address): string => (port ? `port ${port}` : address);
