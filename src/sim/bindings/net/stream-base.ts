import { nativeBinding } from '../../node/bindings.ts';
import type { NativeRequest, NativeStream, StreamClass } from '../../node/native-types.ts';

export const tcpClass = (): StreamClass => nativeBinding('tcp_wrap').TCP;
export const pipeClass = (): StreamClass => nativeBinding('pipe_wrap').Pipe;
/** The same for both classes. */
export const SOCKET_TYPE = 0;

export const WRITE_METHODS = [
  'writeBuffer',
  'writev',
  'writeUtf8String',
  'writeAsciiString',
  'writeLatin1String',
  'writeUcs2String',
];

const STRING_ENCODINGS: Record<string, BufferEncoding> = {
  writeUtf8String: 'utf8',
  writeAsciiString: 'latin1',
  writeLatin1String: 'latin1',
  writeUcs2String: 'utf16le',
};

/** The bytes of a call to one of `WRITE_METHODS`. In `writev`, unless all are buffers, an encoding follows each chunk. */
export function bytesOfWrite(method: string, data: unknown, areAllBuffers: unknown): Uint8Array {
  if (typeof data === 'string') return Buffer.from(data, STRING_ENCODINGS[method]);
  if (!Array.isArray(data)) return data as Uint8Array;
  const pieces: Uint8Array[] = [];
  for (let index = 0; index < data.length; index += areAllBuffers ? 1 : 2) {
    const chunk = data[index] as string | Uint8Array;
    pieces.push(typeof chunk === 'string' ? Buffer.from(chunk, data[index + 1] as BufferEncoding) : chunk);
  }
  return Buffer.concat(pieces);
}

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
  const { streamBaseState, kReadBytesOrError, kArrayBufferOffset } = nativeBinding('stream_wrap');
  return { count: streamBaseState[kReadBytesOrError]!, offset: streamBaseState[kArrayBufferOffset]!, memory };
}

export function reportRead(stream: object, onread: NativeStream['onread'], read: Read): Uint8Array | undefined {
  const { streamBaseState, kReadBytesOrError, kArrayBufferOffset } = nativeBinding('stream_wrap');
  streamBaseState[kReadBytesOrError] = read.count;
  streamBaseState[kArrayBufferOffset] = read.offset;
  return onread.call(stream, read.memory);
}

export function reportWrite(byteCount: number, isWaiting: boolean): void {
  const { streamBaseState, kBytesWritten, kLastWriteWasAsync, kLastWriteErr } = nativeBinding('stream_wrap');
  streamBaseState[kBytesWritten] = byteCount;
  streamBaseState[kLastWriteWasAsync] = Number(isWaiting);
  if (kLastWriteErr !== undefined) streamBaseState[kLastWriteErr] = 0;
}

/** The request that will be told when the write that was just made has ended, unless it has ended already. */
export function waitingWrite(request: unknown, result: unknown): NativeRequest | undefined {
  if (typeof result === 'object') return result as NativeRequest;
  const { streamBaseState, kLastWriteWasAsync } = nativeBinding('stream_wrap');
  return request && result === 0 && streamBaseState[kLastWriteWasAsync] ? (request as NativeRequest) : undefined;
}
