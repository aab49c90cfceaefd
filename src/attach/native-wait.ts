import { closeSync, openSync, readSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Activity } from '../model/finding.ts';
import { now } from '../monitor/clock.ts';
import { mainLoopOf } from './event-loops.ts';
import { contextSwitchesOf, descendantsOf, readProc, readProcLink, statOf } from './proc.ts';
import { formatAddress, tcpSockets } from './sockets.ts';

const MAX_LOOKS_AT_LOCK = 15;
const POLL_MS = 20;
const IDLE_LOOKS = 10;
const MAX_PATH_BYTES = 4096;
const STANDARD_STREAMS = ['standard input', 'standard output', 'standard error'];

type Call = 'read' | 'write' | 'open' | 'lock' | 'sync' | 'sleep' | 'epoll' | 'futex' | 'child';

/** System calls by their numbers on x86-64 and on ARM64, and the kernel functions that they sleep in. */
const CALLS: Record<Call, { x64: number[]; arm64: number[]; sleepsIn: RegExp }> = {
  read: { x64: [0, 17, 19, 45, 47], arm64: [63, 65, 67, 207, 212], sleepsIn: /_read|recv/ },
  write: { x64: [1, 18, 20, 44, 46], arm64: [64, 66, 68, 206, 211], sleepsIn: /_write|send/ },
  open: { x64: [257], arm64: [56], sleepsIn: /fifo_open|wait_for_partner/ },
  lock: { x64: [72, 73], arm64: [25, 32], sleepsIn: /lock_inode_wait|setlk/ },
  sync: { x64: [74, 75], arm64: [82, 83], sleepsIn: /fsync/ },
  sleep: { x64: [35, 230], arm64: [101, 115], sleepsIn: /nanosleep/ },
  epoll: { x64: [232, 281, 441], arm64: [22, 441], sleepsIn: /ep_?poll/ },
  futex: { x64: [202], arm64: [98], sleepsIn: /futex/ },
  child: { x64: [61, 247], arm64: [95, 260], sleepsIn: /^do_wait$/ },
};

/** What the main thread waits for, outside JavaScript. `key` stays the same for as long as the one wait lasts. */
export type NativeWait = { key: string; activity: Activity; doing: string; child?: number };

/** `args` is empty where the system lets only a debugger read them. */
function systemCallOf(pid: number): { call: Call | undefined; args: number[] } {
  const [number, ...args] = readProc(pid, 'syscall').split(' ').map(Number);
  const sleepsIn = readProc(pid, 'wchan');
  const { arch } = process;
  const isKnown = args.length > 0 && (arch === 'x64' || arch === 'arm64');
  const call = (Object.keys(CALLS) as Call[]).find((name) =>
    isKnown ? CALLS[name][arch].includes(number as number) : CALLS[name].sleepsIn.test(sleepsIn),
  );
  return { call, args: isKnown ? args : [] };
}

/** A thread that has just answered the inspector is still awake, and a busy one takes a lock now and then. */
export async function settlesOnLock(pid: number): Promise<boolean> {
  for (let looks = 0, inARow = 0; looks < MAX_LOOKS_AT_LOCK; looks++) {
    inARow = systemCallOf(pid).call === 'futex' ? inARow + 1 : 0;
    if (inARow === 3) return true;
    await sleep(10);
  }
  return false;
}

function fileBehind(pid: number, fd: number | undefined): string {
  if (fd === undefined) return 'a file or pipe';
  const link = readProcLink(pid, `fd/${fd}`);
  const peer = link.startsWith('socket:') && tcpSockets(pid, false).find((socket) => socket.link === link)?.remote;
  const what = peer ? `a socket to ${formatAddress(peer)}` : link.replace(/^(pipe|socket):.*/, 'a $1');
  return STANDARD_STREAMS[fd] ? `${STANDARD_STREAMS[fd]} (${what})` : what;
}

function pathAt(pid: number, address: number | undefined): string {
  if (address === undefined) return 'a file';
  try {
    const memory = openSync(`/proc/${pid}/mem`, 'r');
    const bytes = Buffer.alloc(MAX_PATH_BYTES);
    try {
      readSync(memory, bytes, 0, bytes.length, address);
    } finally {
      closeSync(memory);
    }
    return bytes.toString('utf8', 0, bytes.indexOf(0));
  } catch {
    return 'a file';
  }
}

/** A thread that waits starts no more children, so it waits for the newest. Arguments can hold secrets, and are left out. */
function waitForChild(pid: number): NativeWait | undefined {
  const below = descendantsOf(pid);
  const child = below
    .filter(({ parent }) => parent === pid)
    .sort((a, b) => b.startTicks - a.startTicks || b.pid - a.pid)[0];
  if (!child) return undefined;
  const inner = [...new Set(descendantsOf(child.pid, below).map(({ name }) => name))].slice(0, 5).join(', ');
  const doing = `waiting for its child process ${child.name} (pid ${child.pid})${inner && `, which runs ${inner}`}`;
  return { key: `child ${child.pid}`, activity: 'child-process', doing, child: child.pid };
}

/**
 * Undefined where the thread runs, is idle, or waits on a lock, which JavaScript can do too.
 * With `isKnownNative`, the caller has other proof that the thread is inside a native call.
 */
export function nativeWaitOf(pid: number, isKnownNative = false): NativeWait | undefined {
  const wait = (activity: Activity, doing: string) => ({ key: `${contextSwitchesOf(pid, pid)}`, activity, doing });
  if (statOf(pid, pid)?.state === 'R') return isKnownNative ? wait('native', 'computing') : undefined;
  const { call, args } = systemCallOf(pid);
  switch (call) {
    case 'epoll': {
      // `execSync` and its relatives run a loop of their own.
      const isOtherLoop = args.length > 0 && args[0] !== (mainLoopOf(pid) ?? args[0]);
      if (!isOtherLoop && !isKnownNative) return undefined;
      return waitForChild(pid) ?? wait('child-process', 'waiting for a child process to close its output');
    }
    case 'child':
      return waitForChild(pid);
    case 'futex':
      return isKnownNative ? wait('native', 'waiting for a lock or another thread') : undefined;
    case 'read':
      return wait('sync-io', `waiting to read from ${fileBehind(pid, args[0])}`);
    case 'write':
      return wait('sync-io', `waiting to write to ${fileBehind(pid, args[0])}`);
    case 'lock':
      return wait('sync-io', `waiting for a lock on ${fileBehind(pid, args[0])}`);
    case 'sync':
      return wait('sync-io', `waiting for the disk to store ${fileBehind(pid, args[0])}`);
    case 'open':
      return wait('sync-io', `waiting to open ${pathAt(pid, args[1])}`);
    case 'sleep':
      return wait('native', 'sleeping');
    case undefined:
      return isKnownNative || statOf(pid, pid)?.state === 'D' ? wait('native', 'waiting in the kernel') : undefined;
  }
}

/** The wait that the main thread is in now, if it is still in it after `ms`. */
export async function lastingNativeWait(pid: number, ms: number): Promise<NativeWait | undefined> {
  const deadline = now() + ms;
  const first = nativeWaitOf(pid);
  let latest = first;
  while (first && now() < deadline) {
    await sleep(POLL_MS);
    // A child's output wakes the thread for a moment, without ending its wait.
    if (first.child && statOf(pid, pid)?.state === 'R' && statOf(first.child)) continue;
    latest = nativeWaitOf(pid);
    if (latest?.key !== first.key) return undefined;
  }
  return latest;
}

/** Whether the main thread is seen waiting for events, in a few looks. */
export async function isSeenIdle(pid: number): Promise<boolean> {
  for (let looks = 0; looks < IDLE_LOOKS; looks++, await sleep(POLL_MS)) {
    if (systemCallOf(pid).call === 'epoll') return true;
  }
  return false;
}
