// The parts of Node's native bindings that the model uses, each with its type.
import { loadBinding, requireMembers } from './loader.ts';
import type {
  JsStream,
  NativeClass,
  NativeConstructor,
  NativeFileHandle,
  NativeMethod,
  NativeRequest,
  NativeStream,
  ParserCallback,
  StreamClass,
} from './native-types.ts';

type Classes = Record<string, { prototype?: object }>;

interface Bindings {
  async_wrap: { async_hook_fields: Uint32Array; constants: { kInit: number; kDestroy: number } };
  cares_wrap: { ChannelWrap: NativeClass };
  crypto: Classes;
  errors: { triggerUncaughtException(error: unknown, fromPromise: boolean): void };
  fs: Record<string, NativeMethod> & {
    kUsePromises: symbol;
    FileHandle: NativeClass & (new (fd: number) => NativeFileHandle);
    FSReqCallback: NativeClass;
    StatWatcher: NativeClass;
    ReadFileJob?: NativeConstructor;
    WriteFileJob?: NativeConstructor;
    CpDirJob?: NativeConstructor;
  };
  fs_dir: { opendir: NativeMethod; DirHandle: { prototype: { read: NativeMethod; close: NativeMethod } } };
  fs_event_wrap: { FSEvent: NativeClass };
  http2: { Http2Session: NativeClass };
  http_parser: { HTTPParser: NativeClass & Record<ParserCallback, number>; ConnectionsList: NativeClass };
  js_stream: { JSStream: new () => JsStream };
  messaging: { drainMessagePort(port: object): void };
  module_wrap: { ModuleWrap: NativeClass };
  pipe_wrap: { Pipe: StreamClass };
  process_methods: { hrtime(): void; hrtimeBigInt(): void; hrtimeBuffer: Uint32Array };
  process_wrap: { Process: NativeClass };
  report: object;
  signal_wrap: { Signal: NativeClass };
  spawn_sync: object;
  sqlite: Record<string, NativeConstructor | undefined>;
  stream_wrap: {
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
  };
  symbols: { owner_symbol: symbol };
  task_queue: {
    tickInfo: Uint8Array;
    enqueueMicrotask(task: () => unknown): void;
    setTickCallback(callback: () => void): void;
  };
  tcp_wrap: { TCP: StreamClass };
  timers: { getLibuvNow(): number };
  tls_wrap: { TLSWrap: NativeClass };
  trace_events: { CategorySet: NativeClass };
  tty_wrap: { TTY: StreamClass };
  udp_wrap: { UDP: NativeClass & (new () => NativeStream) };
  util: {
    getPromiseDetails(promise: Promise<unknown>): [state: number, value: unknown];
    privateSymbols: Record<string, symbol | undefined>;
  };
  uv: Record<string, number>;
  zlib: Classes;
}

export type BindingName = keyof Bindings;

/** What a binding must have, on every release of Node. A method that is replaced is checked as that happens. */
const REQUIRED: Readonly<Record<BindingName, string>> = {
  async_wrap: 'async_hook_fields constants',
  cares_wrap: 'ChannelWrap',
  crypto: 'RandomBytesJob PBKDF2Job',
  errors: 'triggerUncaughtException',
  fs: 'kUsePromises FileHandle FSReqCallback StatWatcher',
  fs_dir: 'opendir DirHandle',
  fs_event_wrap: 'FSEvent',
  http2: 'Http2Session',
  http_parser: 'HTTPParser ConnectionsList',
  js_stream: 'JSStream',
  messaging: 'drainMessagePort',
  module_wrap: 'ModuleWrap',
  pipe_wrap: 'Pipe',
  process_methods: 'hrtimeBuffer',
  process_wrap: 'Process',
  report: '',
  signal_wrap: 'Signal',
  spawn_sync: '',
  sqlite: '',
  stream_wrap:
    'streamBaseState kReadBytesOrError kArrayBufferOffset kBytesWritten kLastWriteWasAsync WriteWrap ShutdownWrap',
  symbols: 'owner_symbol',
  task_queue: 'tickInfo enqueueMicrotask setTickCallback',
  tcp_wrap: 'TCP',
  timers: 'getLibuvNow',
  tls_wrap: 'TLSWrap',
  trace_events: 'CategorySet',
  tty_wrap: 'TTY',
  udp_wrap: 'UDP',
  util: 'getPromiseDetails privateSymbols',
  uv: 'UV_EOF',
  zlib: 'Zlib',
};

const loaded: Partial<Bindings> = {};

/** One of Node's native bindings. It throws `LOOPSCOPE_UNSUPPORTED_NODE` if that lacks something that the model uses. */
export const nativeBinding = <Name extends BindingName>(name: Name): Bindings[Name] =>
  (loaded[name] ??= requireMembers(`the binding ${name}`, loadBinding(name), REQUIRED[name]) as Bindings[Name]);

/** libuv's number for an error, such as `ECONNRESET`, on this platform. */
export const errno = (code: string): number => nativeBinding('uv')[`UV_${code}`]!;

export const ownerKey = (): symbol => nativeBinding('symbols').owner_symbol;

/** The socket, server or stream that a handle works for. */
export const ownerOf = <Owner>(handle: object): Owner | undefined => (handle as Record<symbol, Owner>)[ownerKey()];
