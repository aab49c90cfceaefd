import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError } from '../model/errors.ts';
import { now } from '../monitor/clock.ts';
import { hasUnreadWakeUp, type ListeningSocket, listenersOf } from './event-loops.ts';
import { type NativeWait, nativeWaitOf } from './native-wait.ts';
import { type NodeProcess, processGone } from './node-process.ts';
import {
  allProcesses,
  contextSwitchesOf,
  descriptorsOf,
  hasSignal,
  isRunning,
  readProc,
  readProcLink,
  statOf,
  threadsOf,
} from './proc.ts';
import { DebugConnection } from './session.ts';
import { type HostAndPort, formatAddress, isLoopback, onLoopback, tcpSockets } from './sockets.ts';

const DEFAULT_ADDRESS = { host: '127.0.0.1', port: 9229 };
const POLL_MS = 10;
/** A thread that has not opened the port by now is inside a native call, unless it has been waiting for a core. */
export const OPEN_WITHIN_MS = 1000;
const STARVED_OPEN_WITHIN_MS = 10_000;
const ENOUGH_CPU_MS = 200;

/** Where the process will listen, going by its options. */
export function debugAddressOf({ flags }: NodeProcess): HostAndPort {
  const address = { ...DEFAULT_ADDRESS };
  const options = flags.join(' ').matchAll(/--(?:(?:inspect|debug)[-_]port[= ]|inspect(?:-brk|-wait)?=)"?([^\s"]+)/g);
  for (const [, value = ''] of options) {
    const [, host, port] = /^(?:\[?(.*?)]?(?::|$))??(\d+)?$/.exec(value) ?? [];
    if (host) address.host = host;
    if (port) address.port = Number(port);
  }
  return address;
}

/** Throws unless the target's loopback is ours. Otherwise its port would be some other process's. */
export function checkSameNetwork({ pid }: NodeProcess): void {
  if (readProcLink(pid, 'ns/net') === readProcLink(process.pid, 'ns/net')) return;
  const message = `Process ${pid} is on another network, as in a container. Run attach inside that container, or under \`nsenter --net --target ${pid}\`.`;
  throw new LoopscopeError('LOOPSCOPE_OTHER_NETWORK', message);
}

/** Throws if SIGUSR1 would do anything but open a port on loopback that `attach` can close again. */
export function checkSignalIsSafe(target: NodeProcess): void {
  const { pid, flags } = target;
  const status = readProc(pid, 'status');
  if (!isRunning(target)) throw processGone(pid);
  if (hasSignal(status, 'SigBlk', 'SIGUSR1') || flags.includes('--disable-sigusr1')) {
    const message = `Process ${pid} was started with --disable-sigusr1 or --permission, so its debugger cannot be opened. Restart it with --require loopscope/register, which attach can ask.`;
    throw new LoopscopeError('LOOPSCOPE_SIGNAL_DISABLED', message);
  }
  if (!hasSignal(status, 'SigCgt', 'SIGUSR1')) {
    const message = `Process ${pid} no longer handles SIGUSR1, so the signal would end it. Restart it with --require loopscope/register, which attach can ask.`;
    throw new LoopscopeError('LOOPSCOPE_SIGNAL_DISABLED', message);
  }
  const address = debugAddressOf(target);
  if (!isLoopback(address.host)) throw exposed(pid, address);
  if (/--inspect-publish-uid[= ](?![\w,]*http)/.test(flags.join(' '))) {
    const message = `Process ${pid} keeps its debugger's address to itself (--inspect-publish-uid), so attach could not close the port. Restart it without that option.`;
    throw new LoopscopeError('LOOPSCOPE_SIGNAL_DISABLED', message);
  }
}

export function exposed(pid: number, address: HostAndPort): LoopscopeError {
  const message = `Process ${pid} opens its debugger on ${formatAddress(address)}, where other machines could take it over. Restart it with --inspect-port=127.0.0.1:0.`;
  return new LoopscopeError('LOOPSCOPE_NOT_LOOPBACK', message);
}

/** The error to give if another socket has the port that the process would open. */
export function portTaken(target: NodeProcess): LoopscopeError | undefined {
  const { host, port } = debugAddressOf(target);
  const taken = tcpSockets(target.pid, true).find(
    ({ local }) => local.port === port && (host === 'localhost' || [host, '0.0.0.0', '::'].includes(local.host)),
  );
  if (!taken) return undefined;
  const holder = allProcesses().find(({ pid }) => [...descriptorsOf(pid).values()].includes(taken.link));
  const who = holder ? `process ${holder.pid} (${holder.name})` : 'another process';
  const message = `Process ${target.pid} would open its debugger on port ${port}, which ${who} has. Free that port, and try again.`;
  return new LoopscopeError('LOOPSCOPE_PORT_TAKEN', message);
}

export type OpenDebugger = { connection: DebugConnection; listener: ListeningSocket };

/** Connects to the first of a process's own listeners that is its inspector. */
export async function connectToAny(listeners: ListeningSocket[]): Promise<OpenDebugger | undefined> {
  for (const listener of listeners) {
    const address = listener.isInOtherLoop ? onLoopback(listener.local) : undefined;
    const connection = address && (await DebugConnection.open(address));
    if (connection) return { connection, listener };
  }
  return undefined;
}

/** A worker's server looks the same from outside, so only those that the process's options point to are tried. */
export function findOpenDebugger(target: NodeProcess): Promise<OpenDebugger | undefined> {
  const { port } = debugAddressOf(target);
  const isOpenFromStart = target.flags.some((flag) => /^--inspect(?:-brk|-wait)?(?:=|$)/.test(flag));
  const { pid } = target;
  return connectToAny(listenersOf(pid).filter(({ local }) => local.port === port || (port === 0 && isOpenFromStart)));
}

/** Node's handler wakes a thread that does nothing else, and that is the only one to block every signal. */
function watchSignalThread(pid: number): () => boolean {
  const threads = threadsOf(pid).filter((thread) => {
    const status = readProc(pid, `task/${thread}/status`);
    return hasSignal(status, 'SigBlk', 'SIGUSR1') && hasSignal(status, 'SigBlk', 'SIGSEGV');
  });
  const before = threads.map((thread) => contextSwitchesOf(pid, thread));
  return () =>
    threads.length === 0 ||
    threads.some(
      (thread, index) => contextSwitchesOf(pid, thread) !== before[index] || statOf(pid, thread)?.state === 'R',
    );
}

/** `pending`: Node has the signal, and will open the port when the main thread's native call returns. */
export type SignalOutcome =
  | ({ is: 'opened' | 'already-open' } & OpenDebugger)
  | { is: 'pending'; wait: NativeWait }
  | { is: 'refused'; error: LoopscopeError };

/** Sends SIGUSR1, and finds out what came of it. `known` are the links of the listeners that were there before. */
export async function signalDebugger(target: NodeProcess, known: string[]): Promise<SignalOutcome> {
  const { pid } = target;
  const nodeGotSignal = watchSignalThread(pid);
  const cpuBeforeMs = statOf(pid, pid)?.cpuMs ?? 0;
  const startedAt = now();
  const fresh = () => listenersOf(pid).filter(({ link }) => !known.includes(link));
  const tried = new Set<string>();
  if (isRunning(target)) process.kill(pid, 'SIGUSR1');

  for (let isLast = false; !isLast; ) {
    await sleep(POLL_MS);
    const main = statOf(pid, pid);
    if (!main || !isRunning(target)) {
      const message = `Process ${pid} ended just after SIGUSR1. If it has its own handler for that signal, start it with --require loopscope/register, which attach can ask.`;
      return { is: 'refused', error: new LoopscopeError('LOOPSCOPE_NO_PROCESS', message) };
    }
    const isStarved = () =>
      main.cpuMs - cpuBeforeMs < ENOUGH_CPU_MS && threadsOf(pid).some((thread) => statOf(pid, thread)?.state === 'R');
    const untried = fresh().filter(({ link }) => !tried.has(link));
    // The inspector listens a moment before its loop has the socket.
    const isAboutToOpen = untried.some(({ isInOtherLoop }) => !isInOtherLoop) && nodeGotSignal();
    const waitedMs = now() - startedAt;
    isLast = waitedMs > OPEN_WITHIN_MS && (waitedMs > STARVED_OPEN_WITHIN_MS || !(isAboutToOpen || isStarved()));
    for (const { link, isInOtherLoop } of untried) if (isInOtherLoop) tried.add(link);
    const opened = await connectToAny(untried);
    if (opened) return { is: 'opened', ...opened };
  }

  const late = await connectToAny(fresh());
  if (late) return { is: 'opened', ...late };
  if (!nodeGotSignal()) {
    const message = `Process ${pid} has its own handler for SIGUSR1, which ran, so its debugger did not open. Restart it with --require loopscope/register, which attach can ask.`;
    return { is: 'refused', error: new LoopscopeError('LOOPSCOPE_OWN_HANDLER', message) };
  }
  // The signal does nothing to a debugger that the application opened itself.
  const earlier = await connectToAny(listenersOf(pid).filter(({ link }) => known.includes(link)));
  if (earlier) return { is: 'already-open', ...earlier };
  const [unreachable] = fresh().filter(({ isInOtherLoop }) => isInOtherLoop);
  const wait = !unreachable && hasUnreadWakeUp(pid) && nativeWaitOf(pid, true);
  if (wait) return { is: 'pending', wait };
  const message = unreachable
    ? `Process ${pid} now listens on ${formatAddress(unreachable.local)}, where attach cannot reach it to close it. Restart the process.`
    : `Process ${pid} took the signal but opened no port. Its standard error says why: as a rule, its port is taken.`;
  return { is: 'refused', error: new LoopscopeError('LOOPSCOPE_NO_DEBUGGER', message) };
}
