import { internalBinding } from '../../internals.ts';
import type { NativeHandle, NativeRequest } from '../native.ts';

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

export const tcpClass = (): StreamClass => internalBinding<{ TCP: StreamClass }>('tcp_wrap').TCP;
export const pipeClass = (): StreamClass => internalBinding<{ Pipe: StreamClass }>('pipe_wrap').Pipe;
/** The same for both classes. */
export const SOCKET_TYPE = 0;

interface StreamBinding {
  /** Results that do not fit in a return value travel in this array. */
  streamBaseState: Int32Array;
  kReadBytesOrError: number;
  kArrayBufferOffset: number;
  kBytesWritten: number;
  kLastWriteWasAsync: number;
  /** From Node 26, where a write is given no request, and gives one back if it has to wait. */
  kLastWriteErr?: number;
  WriteWrap: new () => NativeRequest;
  ShutdownWrap: new () => NativeRequest;
}

export const streamBinding = (): StreamBinding => internalBinding('stream_wrap');

export const WRITE_METHODS = [
  'writeBuffer',
  'writev',
  'writeUtf8String',
  'writeAsciiString',
  'writeLatin1String',
  'writeUcs2String',
];

/** A number of bytes, or below zero an error or the end. */
export interface Read {
  readonly count: number;
  readonly offset: number;
  readonly memory: ArrayBufferLike | undefined;
}

export const readOf = (result: Uint8Array | number): Read =>
  typeof result === 'number'
    ? { count: result, offset: 0, memory: undefined }
    : { count: result.length, offset: result.byteOffset, memory: result.buffer };

/** What a native stream is reporting, from inside its `onread`. */
export function currentRead(memory: ArrayBufferLike | undefined): Read {
  const { streamBaseState, kReadBytesOrError, kArrayBufferOffset } = streamBinding();
  return { count: streamBaseState[kReadBytesOrError]!, offset: streamBaseState[kArrayBufferOffset]!, memory };
}

export function reportRead(stream: object, onread: NativeStream['onread'], read: Read): Uint8Array | undefined {
  const { streamBaseState, kReadBytesOrError, kArrayBufferOffset } = streamBinding();
  streamBaseState[kReadBytesOrError] = read.count;
  streamBaseState[kArrayBufferOffset] = read.offset;
  return onread.call(stream, read.memory);
}

export function reportWrite(byteCount: number, isWaiting: boolean): void {
  const { streamBaseState, kBytesWritten, kLastWriteWasAsync, kLastWriteErr } = streamBinding();
  streamBaseState[kBytesWritten] = byteCount;
  streamBaseState[kLastWriteWasAsync] = Number(isWaiting);
  if (kLastWriteErr !== undefined) streamBaseState[kLastWriteErr] = 0;
}

/** The request that will be told when the write that was just made has ended, unless it has ended already. */
export function waitingWrite(request: unknown, result: unknown): NativeRequest | undefined {
  if (typeof result === 'object') return result as NativeRequest;
  const { streamBaseState, kLastWriteWasAsync } = streamBinding();
  return request && result === 0 && streamBaseState[kLastWriteWasAsync] ? (request as NativeRequest) : undefined;
}
