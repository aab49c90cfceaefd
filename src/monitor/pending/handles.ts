// This also runs inside processes that `attach` has interrupted, so it imports nothing, only reads, and uses no
// regular expression: matching one would change what `RegExp.$1` holds for the interrupted code.
import type { HolderKind } from '../../model/pending.ts';
import { activeHandles, activeRequests } from '../host/active-handles.ts';

type Address = { address?: string; port?: number };

type NativeHandle = {
  reading?: boolean;
  receiving?: boolean;
  fd?: number;
  getpeername?(into: Address): number;
  getsockname?(into: Address): number;
};

/** The fields that Node's sockets, servers, children and watchers have between them. */
type HandleOwner = {
  _handle?: NativeHandle | null;
  _events?: Record<string, unknown>;
  _connectionKey?: string;
  _pipeName?: string;
  _host?: string | null;
  _server?: object | null;
  _parent?: HandleOwner | null;
  server?: object | null;
  fd?: number;
  connecting?: boolean;
  writableLength?: number;
  spawnfile?: string;
  stdio?: unknown[];
  type?: string;
};

export type ListedTimer = {
  _idleTimeout: number;
  _idleNext?: ListedTimer;
  _repeat: number | null;
  _onTimeout: unknown;
  _destroyed: boolean;
  hasRef(): boolean;
};

/** `resources` are the objects that async hooks may have announced for it, likeliest first. */
export type LiveHandle = { kind: HolderKind; detail: string | null; callback: unknown; resources: unknown[] };

const LONGEST_DELAY_MS = 2 ** 31 - 1;
const JOBS: Record<string, string> = {
  FSReqCallback: 'a file operation',
  FSReqPromise: 'a file operation',
  GetAddrInfoReqWrap: 'a name lookup',
  GetNameInfoReqWrap: 'a name lookup',
};

/** The name of the class that Node made it from, even where a package has extended that. */
function classNames(object: object): string[] {
  const prototype = Object.getPrototypeOf(object) as object | null;
  return prototype ? [prototype.constructor?.name, ...classNames(prototype)] : [];
}

function addressOf(handle: NativeHandle | null | undefined, end: 'getpeername' | 'getsockname'): string | null {
  const found: Address = {};
  handle?.[end]?.(found);
  if (!found.address) return null;
  if (found.address === '::' || found.address === '0.0.0.0') return `port ${found.port}`;
  return `${found.address.includes(':') ? `[${found.address}]` : found.address}:${found.port}`;
}

/** The last listener, as Node adds its own first. */
function listenerOf({ _events }: HandleOwner, ...events: string[]): unknown {
  const listener = [events.map((event) => _events?.[event]).find(Boolean)].flat().at(-1);
  return (listener as { listener?: unknown } | undefined)?.listener ?? listener;
}

function describe(owner: HandleOwner, childStreams: Set<unknown>): LiveHandle | undefined {
  const { _handle: handle } = owner;
  const names = classNames(owner);
  const found = (kind: HolderKind, detail: string | null, ...events: string[]): LiveHandle => ({
    kind,
    detail,
    callback: listenerOf(owner, ...events),
    resources: [handle, owner, owner._parent?._handle],
  });
  if (names.includes('ChildProcess'))
    return found('child', owner.spawnfile?.split('/').at(-1) ?? null, 'message', 'exit', 'close');
  if (names.includes('FSWatcher') || names.includes('StatWatcher')) return found('watcher', null, 'change');
  if (names.includes('MessagePort')) return found('port', null);
  if (names.includes('Pipe')) return found('channel', null);
  if (names.includes('Server'))
    return found('server', owner._pipeName ?? addressOf(handle, 'getsockname'), 'request', 'connection');
  if (!names.includes('Socket')) return found('handle', names[0] ?? null);

  if (owner.type === 'udp4' || owner.type === 'udp6') {
    const symbol = Object.getOwnPropertySymbols(owner).find(({ description }) => description === 'state symbol');
    const state = (symbol && Reflect.get(owner, symbol)) as { handle: NativeHandle; receiving: boolean } | undefined;
    if (!state?.receiving) return undefined;
    return { ...found('udp', addressOf(state.handle, 'getsockname'), 'message'), resources: [state.handle] };
  }
  // A stream that neither reads nor writes does not keep the loop alive.
  if (childStreams.has(owner) || !(handle?.reading || owner.connecting || owner.writableLength)) return undefined;
  if (owner.fd === 0) return found('stdin', null, 'data', 'readable');
  if (owner.fd === 1 || owner.fd === 2) return found('handle', 'output that nobody reads');
  const server = owner.server ?? owner._server;
  if (server) return { ...found('connection', null), resources: [(server as HandleOwner)._handle, server] };
  return found('socket', addressOf(handle, 'getpeername') ?? owner._host ?? null, 'data', 'readable');
}

function describeTimer(timer: ListedTimer): LiveHandle {
  const { _repeat, _idleTimeout, _onTimeout: callback } = timer;
  // A cluster worker's server has no handle of its own, so Node keeps the worker alive with this interval.
  const isClusterServer = _repeat === LONGEST_DELAY_MS && process.connected && callback === Function.prototype;
  if (isClusterServer) return { kind: 'server', detail: null, callback: undefined, resources: [timer] };
  return { kind: _repeat ? 'interval' : 'timeout', detail: String(_idleTimeout), callback, resources: [timer] };
}

export const isLiveTimer = (timer: ListedTimer): boolean => !timer._destroyed && timer.hasRef();

/** Everything in this thread that keeps its loop alive. Node does not list timers, so the caller finds those. */
export function liveHandles(timers: Iterable<ListedTimer>): LiveHandle[] {
  const owners = activeHandles<HandleOwner>();
  const childStreams = new Set(owners.flatMap(({ stdio }) => stdio ?? []));
  const handles = owners.flatMap((owner) => describe(owner, childStreams) ?? []);
  const hasChild = handles.some(({ kind }) => kind === 'child');
  const jobs = activeRequests().flatMap((job): LiveHandle | [] => {
    const detail = JOBS[classNames(job)[0] ?? ''];
    return detail ? { kind: 'job', detail, callback: undefined, resources: [job] } : [];
  });
  return [
    ...[...timers].filter(isLiveTimer).map(describeTimer),
    // A forked child's channel closes with the child.
    ...handles.filter(({ kind }) => !(hasChild && kind === 'channel')),
    ...jobs,
  ];
}
