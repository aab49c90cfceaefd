import { AsyncResource } from 'node:async_hooks';
import { PHASES, QUEUES } from '../../model/finding.ts';
import type { WaitedOn } from '../../model/routes.ts';
import { isNativeResource } from './async-hook.ts';

export const UNKNOWN = -1;
export const NEXT_TICK = QUEUES.indexOf('nextTick');
export const MICROTASK = QUEUES.indexOf('microtask');
export const [TIMERS, POLL, CHECK, CLOSE] = (['timers', 'poll', 'check', 'close'] as const).map((phase) =>
  PHASES.indexOf(phase),
) as [number, number, number, number];

/** What a resource's callbacks mean for the loop. */
export type Kind = {
  /** Node's name for the resource, such as `TCPWRAP`. */
  type: string;
  /** Null for a resource whose callbacks run inside a turn that something else began. */
  phase: number | null;
  queue: number;
  /** For a handle, whose last callback comes in the close phase. */
  phaseNow: ((handle: object) => number) | null;
  /**
   * Whom its callbacks serve: the code that made it; whoever last wrote to it, as with a pooled database socket;
   * the request that it is reading; or nobody in particular.
   */
  serves: 'maker' | 'writer' | 'request' | 'nobody';
  on: WaitedOn | null;
};

const kind = (type: string, phase: number | null, more: Partial<Kind> = {}): Kind => ({
  type,
  phase,
  phaseNow: null,
  queue: UNKNOWN,
  serves: 'maker',
  on: null,
  ...more,
});

/** A closed stream has one callback left. */
const streamPhase = (stream: object) =>
  ((stream as { fd?: number }).fd ?? -1) < 0 && process.platform !== 'win32' ? CLOSE : POLL;
/** A closed port looks like an unreferenced one, so only the samples can tell. */
const portPhase = (port: object) => ((port as { hasRef?(): boolean }).hasRef?.() ? POLL : UNKNOWN);

export const NESTED = kind('AsyncResource', null);
export const CHILD_PIPE = kind('PIPEWRAP', POLL, { phaseNow: streamPhase, serves: 'writer', on: 'child' });
export const CLIENT_WRITE = kind('WRITEWRAP', POLL, { on: 'client' });
export const SERVER_STREAM = kind('HTTP2STREAM', POLL, { serves: 'request', on: 'client' });
const UNSEEN = kind('unknown', UNKNOWN, { serves: 'nobody' });
const ADD_ON = kind('add-on', POLL, { on: 'pool' });

const KINDS = new Map<string, Kind>(
  [
    kind('Timeout', TIMERS, { on: 'timer' }),
    kind('Immediate', CHECK),
    kind('Microtask', null, { queue: MICROTASK }),
    kind('TCPWRAP', POLL, { phaseNow: streamPhase, serves: 'writer', on: 'socket' }),
    kind('PIPEWRAP', POLL, { phaseNow: streamPhase, serves: 'writer', on: 'socket' }),
    kind('TLSWRAP', POLL, { serves: 'writer', on: 'socket' }),
    kind('TTYWRAP', POLL, { phaseNow: streamPhase, serves: 'nobody' }),
    kind('HTTPINCOMINGMESSAGE', POLL, { serves: 'request', on: 'client' }),
    kind('MESSAGEPORT', POLL, { phaseNow: portPhase, serves: 'nobody', on: 'worker' }),
    kind('WORKER', POLL, { serves: 'nobody', on: 'worker' }),
    kind('PROCESSWRAP', POLL, { on: 'child' }),
    kind('HTTP2SESSION', POLL, { serves: 'nobody', on: 'socket' }),
    kind('UDPWRAP', POLL, { serves: 'nobody', on: 'socket' }),
    ...['TCPSERVERWRAP', 'PIPESERVERWRAP', 'SIGNALWRAP'].map((type) => kind(type, POLL, { serves: 'nobody' })),
  ].map((known) => [known.type, known]),
);
const ON_SOCKET = /^(?:\w+CONNECTWRAP|WRITEWRAP|SHUTDOWNWRAP|HTTP\w+|QUERYWRAP|UDPSENDWRAP)$/;
const ON_POOL = /^(?:FSREQ\w+|FILEHANDLE\w*|DIRHANDLE|GET(?:ADDR|NAME)INFOREQWRAP|ZLIB|\w+REQUEST)$/;

export function kindOf(type: string, resource: object): Kind {
  const known = KINDS.get(type);
  if (known) return known;
  if (!isNativeResource(type)) return resource instanceof AsyncResource ? NESTED : ADD_ON;
  const native = kind(type, POLL, { on: ON_SOCKET.test(type) ? 'socket' : ON_POOL.test(type) ? 'pool' : null });
  KINDS.set(type, native);
  return native;
}

const TYPES_BY_CLASS = new Map([
  ['Timeout', 'Timeout'],
  ['Immediate', 'Immediate'],
  ['TCP', 'TCPWRAP'],
  ['ReusedHandle', 'TCPWRAP'],
  ['Pipe', 'PIPEWRAP'],
  ['TLSWrap', 'TLSWRAP'],
  ['HTTPServerAsyncResource', 'HTTPINCOMINGMESSAGE'],
  ['Http2Session', 'HTTP2SESSION'],
  ['MessagePort', 'MESSAGEPORT'],
  ['FSReqCallback', 'FSREQCALLBACK'],
  ['ChildProcess', 'PROCESSWRAP'],
]);

/** For a resource that was made before following began. */
export function kindOfOlder(resource: object): Kind {
  if (resource instanceof AsyncResource) return NESTED;
  const type = TYPES_BY_CLASS.get(resource.constructor?.name);
  if (!type) return UNSEEN;
  const isListening = typeof (resource as { onconnection?: unknown }).onconnection === 'function';
  return kindOf(isListening ? 'TCPSERVERWRAP' : type, resource);
}
