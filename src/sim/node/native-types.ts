// The shapes of the objects that Node's JavaScript and its native bindings hand to each other.

export type NativeMethod = (...args: unknown[]) => unknown;

/** What Node's JavaScript hands to a binding, which calls `oncomplete` on it. */
export interface NativeRequest {
  oncomplete(...results: unknown[]): void;
}

/** The part that all of libuv's handles share. */
export interface NativeHandle {
  close(done?: () => void): void;
  ref(): void;
  unref(): void;
  hasRef(): boolean;
}

export interface NativeClass {
  readonly prototype: object;
}

export type NativeConstructor = NativeClass & (new (...args: unknown[]) => object);

/** A TCP socket or a pipe, as Node's JavaScript sees it. */
export interface NativeStream extends NativeHandle {
  readonly fd: number;
  onread: (bytes?: ArrayBufferLike) => Uint8Array | undefined;
  onconnection: (status: number, client: NativeStream) => void;
  readStart(): number;
  readStop(): number;
  shutdown(request: NativeRequest): number;
  writeBuffer(request: object | null, bytes: Uint8Array): number | NativeRequest;
  bind(address: string, port?: number, flags?: number): number;
  bind6(address: string, port: number, flags?: number): number;
  getsockname(into: object): number;
  /** A pipe has none. */
  getpeername?(into: object): number;
}

export interface StreamClass {
  new (type: number): NativeStream;
  prototype: NativeStream;
}

export interface NativeFileHandle {
  readonly fd: number;
  releaseFD(): void;
}

/** A native stream whose reads and writes JavaScript supplies. */
export interface JsStream {
  readBuffer(bytes: Uint8Array): void;
  emitEOF(): void;
  finishWrite(request: object, status: number): void;
  finishShutdown(request: object, status: number): void;
}

export type ParserCallback = 'kOnMessageBegin' | 'kOnHeadersComplete' | 'kOnBody' | 'kOnMessageComplete' | 'kOnExecute';
