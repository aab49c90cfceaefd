import { isIP, Socket } from 'node:net';
import { currentLoop } from '../../host/active-run.ts';
import { currentAllow, unsupported } from '../../host/policy.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding, ownerOf } from '../../node/bindings.ts';
import type { NativeRequest, NativeStream } from '../../node/native-types.ts';
import { real } from '../../node/real.ts';
import { guardWrite } from '../access/file-guard.ts';
import {
  connectionRefusal,
  isOwnPlace,
  mayBeLocalName,
  mayConnect,
  noteOwnPath,
  noteOwnPort,
} from '../access/network-guard.ts';
import { forgetDescriptor } from '../fs/descriptors.ts';
import { statsOf, typeOf } from '../fs/stats.ts';
import { borrowChild } from '../outside/children.ts';
import { unpark } from '../outside/parking.ts';
import { RealStream } from '../outside/real-stream.ts';
import { modelOf } from '../stand-in.ts';
import { type Address, canonical, isIpv6, isPortTaken, isThisMachine, isWildcard } from './addresses.ts';
import { adoptEarlierServer, isEarlierServer, joinsEarlierServer, noteEarlierServer } from './earlier-servers.ts';
import { noteSocket } from './leftovers.ts';
import { MemoryHandle, pipeAddress, userBuffers } from './memory-handle.ts';
import { networkOf } from './network.ts';
import { pipeClass, tcpClass, WRITE_METHODS } from './stream-base.ts';
import { installTls } from './tls.ts';

const { S_IFSOCK } = process.getBuiltinModule('node:fs').constants;

/** The host that each socket was asked to connect to, before it was looked up. */
const hostNames = new WeakMap<object, string>();
/** Pipes that were connected to a path, as opposed to standard streams and the channel to a parent. */
const pipeTargets = new WeakMap<object, Address>();

const inMemory = (loop: Loop, native: NativeStream) =>
  (modelOf(native) as MemoryHandle | undefined) ?? new MemoryHandle(loop, native);

function namesOf(native: NativeStream, { address }: Address): string[] {
  const host = hostNames.get(ownerOf<Socket>(native) ?? native);
  return host ? [host, address] : [address];
}

/** Whether some real server may be there. Where none is, the connection is refused in memory, as it would be. */
function leadsOutside(loop: Loop | undefined, target: Address): boolean {
  const { address, port } = target;
  if (port && !isThisMachine(address)) return true;
  if (loop ? networkOf(loop).owns(target) : isOwnPlace(target)) return false;
  if (port) return isPortTaken(address, port);
  return address.startsWith('\0') || typeOf(statsOf(address)) === S_IFSOCK;
}

function connect(
  native: NativeStream,
  method: string,
  args: unknown[],
  target: Address,
  connectForReal: () => unknown,
) {
  const loop = currentLoop();
  const request = args[0] as NativeRequest;
  if (!currentAllow()) return connectForReal();
  if (loop && currentAllow()!.ownServers) adoptEarlierServer(loop, native, target);
  if (!leadsOutside(loop, target)) {
    const failure = target.port || statsOf(target.address) ? 'ECONNREFUSED' : 'ENOENT';
    return loop ? inMemory(loop, native).connectTo(request, target, failure) : connectForReal();
  }
  const names = namesOf(native, target);
  if (!mayConnect(names, target.port)) {
    const error = connectionRefusal('net.connect', names[0]!, target.port, isEarlierServer(target));
    real.nextTick(() => ownerOf<Socket>(native)?.destroy(error));
    return 0;
  }
  if (!loop) return connectForReal();
  (modelOf(native) as MemoryHandle | undefined)?.giveBack();
  return outsideStream(loop, native, target, false).connect(method, request, ...args.slice(1));
}

function outsideStream(loop: Loop, native: NativeStream, { address, port }: Address, isBorrowed: boolean): RealStream {
  const description = `a socket to ${address}${port ? `:${port}` : ''}`;
  return new RealStream(loop, native, 'an outside socket', description, isBorrowed).toServer();
}

/** Where a socket from before the run leads, if it is a connection. Throws if the run may not go there. */
function checkedPeerOf(native: NativeStream): Address | undefined {
  let target = pipeTargets.get(native);
  if (native.getpeername && native.fd > 2) {
    const peer = { address: '', port: 0 };
    if (native.getpeername(peer) === 0) target = { address: canonical(peer.address), port: peer.port };
  }
  if (!target) return undefined;
  const names = namesOf(native, target);
  const isOwn = joinsEarlierServer(native, target);
  // Whatever may connect to a server of this thread may also see it answer.
  const isAnswer = isOwn && !isEarlierServer(target) && Boolean(currentAllow()?.connections);
  if (mayConnect(names, target.port) || isAnswer || (isOwn && currentAllow()?.ownServers)) return target;
  throw connectionRefusal('a write to an open socket', names[0]!, target.port, isOwn);
}

/** A socket from before the run, as in a database pool, joins the run when the run first writes to it. */
function borrow(loop: Loop, native: NativeStream): RealStream | undefined {
  const target = checkedPeerOf(native);
  return target ? outsideStream(loop, native, target, true) : borrowChild(loop, native);
}

const tlsPacer = (loop: Loop) => loop.open('a TLS socket from before the simulation', { outside: 'paced' });

/** OpenSSL already reads such a socket natively, so its data cannot enter at a poll. Time still waits for it. */
function waitForTls(loop: Loop, native: NativeStream): void {
  if (checkedPeerOf(native)) loop.local(tlsPacer);
}

function installTcp(): void {
  const { prototype } = tcpClass();
  for (const family of ['', '6']) {
    intercept<NativeStream>(prototype, `bind${family}`, (native, [address, port, flags], bind) => {
      const loop = currentLoop();
      return loop ? inMemory(loop, native).bindTo(address as string, port as number, flags as number) : bind();
    });
    intercept<NativeStream>(prototype, `connect${family}`, (native, args, original) => {
      const given = canonical(args[1] as string);
      const loopback = isIpv6(given) ? '::1' : '127.0.0.1';
      const target = { address: isWildcard(given) ? loopback : given, port: args[2] as number };
      return connect(native, `connect${family}`, args, target, original);
    });
  }
  intercept<NativeStream>(prototype, 'listen', (native, _args, listen) => {
    if (currentLoop()) throw unsupported('Listening on a descriptor', 'Listen on a port or a path.');
    const status = listen();
    if (status !== 0) return status;
    noteOwnPort('tcp', native);
    noteEarlierServer(native);
    return status;
  });
}

function installPipes(): void {
  const { prototype } = pipeClass();
  // The socket's file is real, so that stale files and permissions behave as they do. Nothing listens on it.
  intercept<NativeStream>(prototype, 'bind', (native, [path], bind) => {
    const address = pipeAddress(path as string);
    if (!address.address.startsWith('\0')) guardWrite('server.listen', path, true);
    const status = bind();
    const loop = currentLoop();
    if (status !== 0) return status;
    if (loop) inMemory(loop, native).binding = address;
    else {
      noteOwnPath(address.address);
      noteEarlierServer(native, address);
    }
    return status;
  });
  intercept<NativeStream>(prototype, 'connect', (native, args, original) => {
    const target = pipeAddress(args[1] as string);
    pipeTargets.set(native, target);
    return connect(native, 'connect', args, target, original);
  });
}

/** For a stream that the run did not connect, such as standard input. */
function installReading(prototype: object): void {
  intercept<NativeStream>(prototype, 'readStart', (native, _args, readStart) => {
    const loop = currentLoop();
    if (!loop || native.fd < 0) return readStart();
    return new RealStream(loop, native, 'a stream', `descriptor ${native.fd}`, true).readStart();
  });
}

function installStreams(prototype: object): void {
  for (const method of WRITE_METHODS) {
    intercept<NativeStream>(prototype, method, (native, args, write) => {
      unpark(native);
      const loop = currentLoop();
      const borrowed = loop && borrow(loop, native);
      return borrowed ? borrowed.write(method, args) : write();
    });
  }
  intercept(
    prototype,
    'useUserBuffer',
    (native, [buffer], use) => (userBuffers.set(native, buffer as Uint8Array), use()),
  );
  intercept<NativeStream>(prototype, 'shutdown', (native, [request], shutdown) => {
    unpark(native);
    const loop = currentLoop();
    const borrowed = loop && borrow(loop, native);
    return borrowed ? borrowed.shutdown(request as NativeRequest) : shutdown();
  });
  installReading(prototype);
  intercept(prototype, 'open', (_native, [fd], open) => (forgetDescriptor(fd as number), open()));
  // A socket that is closed before it has connected still reports that in the close phase.
  intercept<NativeStream>(prototype, 'close', (native, [done], close) => {
    unpark(native);
    const loop = currentLoop();
    if (!loop) return close();
    const model = native.fd < 0 ? inMemory(loop, native) : new RealStream(loop, native, 'a socket', 'a socket');
    return model.close(done as () => void);
  });
}

/** Node's own has a symbol for `promisify`, which a stand-in lacks. */
const isLookupMocked = () => Object.getOwnPropertySymbols(process.getBuiltinModule('node:dns').lookup).length === 0;

type ConnectOptions = { host?: string; port?: number | string; path?: string; lookup?: unknown };

function optionsOfConnect([first, second]: unknown[]): ConnectOptions {
  const options: unknown = Array.isArray(first) ? first[0] : first;
  if (typeof options === 'object') return options ?? {};
  return { port: options as number, host: typeof second === 'string' ? second : undefined };
}

/** Sockets between two ends inside the simulation are in memory, under Node's own `net` and `http`. */
export function installNet(): void {
  installTcp();
  installPipes();
  installTls(waitForTls);
  for (const { prototype } of [tcpClass(), pipeClass()]) installStreams(prototype);
  installReading(nativeBinding('tty_wrap').TTY.prototype);
  intercept<Socket>(Socket.prototype, 'connect', (socket, args, original) => {
    const { host, port, path, lookup } = optionsOfConnect(args);
    const loop = currentLoop();
    if (loop) noteSocket(loop, socket);
    if (typeof host !== 'string' || !host || path || isIP(host)) return original();
    hostNames.set(socket, host);
    if (mayConnect([host], Number(port)) || mayBeLocalName(host) || lookup || isLookupMocked()) return original();
    return socket.destroy(connectionRefusal('net.connect', host, Number(port)));
  });
}
