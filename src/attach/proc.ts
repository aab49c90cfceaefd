import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { parseThreadTime, type ThreadTime } from '../monitor/thread-time.ts';

/** Linux counts a process's times in hundredths of a second, whatever the kernel's own clock rate. */
const MS_PER_TICK = 10;

/** A process can end between any two reads, so a missing entry is no error. */
function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

export const readProc = (pid: number, file: string): string =>
  orElse(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'), '');

export const readProcLink = (pid: number, link: string): string =>
  orElse(() => readlinkSync(`/proc/${pid}/${link}`), '');

const numbersIn = (folder: string) =>
  orElse(() => readdirSync(folder), [])
    .map(Number)
    .filter(Number.isInteger)
    .sort((a, b) => a - b);

export const threadsOf = (pid: number): number[] => numbersIn(`/proc/${pid}/task`);

/** One field of a `status` or `fdinfo` file. */
export const fieldOf = (text: string, name: string): string | undefined =>
  new RegExp(`^${name}:\\s*(.*)$`, 'm').exec(text)?.[1];

/** A pid can be used again, but not with the same start time. */
export type ProcessId = { pid: number; startTicks: number };

export type ProcessStat = ProcessId & { name: string; state: string; parent: number; cpuMs: number };

/** Of the whole process, or of one thread. Undefined once it has ended. */
export function statOf(pid: number, thread?: number): ProcessStat | undefined {
  const [, name, rest] = /^\d+ \((.*)\) (.*)$/s.exec(readProc(pid, thread ? `task/${thread}/stat` : 'stat')) ?? [];
  const fields = rest?.split(' ') ?? [];
  const [state, parent] = fields;
  if (name === undefined || !state || /[ZX]/.test(state)) return undefined;
  const cpuMs = (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
  return { pid, name, state, parent: Number(parent), cpuMs, startTicks: Number(fields[19]) };
}

export const isRunning = ({ pid, startTicks }: ProcessId): boolean => statOf(pid)?.startTicks === startTicks;

export const ageMs = ({ startTicks }: ProcessId): number =>
  Number.parseFloat(readFileSync('/proc/uptime', 'utf8')) * 1000 - startTicks * MS_PER_TICK;

export const allProcesses = (): ProcessStat[] => numbersIn('/proc').flatMap((pid) => statOf(pid) ?? []);

/** Parents come before their children. */
export function descendantsOf(pid: number, all = allProcesses()): ProcessStat[] {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

/** What each open descriptor refers to, lowest first. */
export const descriptorsOf = (pid: number): Map<number, string> =>
  new Map(numbersIn(`/proc/${pid}/fd`).map((fd) => [fd, readProcLink(pid, `fd/${fd}`)]));

/** Grows each time that the thread goes to sleep or loses its core. */
export function contextSwitchesOf(pid: number, thread: number): number {
  const status = readProc(pid, `task/${thread}/status`);
  return Number(fieldOf(status, 'voluntary_ctxt_switches')) + Number(fieldOf(status, 'nonvoluntary_ctxt_switches'));
}

/** Of the main thread, where the kernel keeps these figures. */
export function threadTimeOf(pid: number): ThreadTime | undefined {
  const time = parseThreadTime(readProc(pid, 'schedstat'));
  return time?.cpuMs ? time : undefined;
}

/** Reads a signal mask of a `status` file. */
export function hasSignal(status: string, mask: 'SigCgt' | 'SigBlk', signal: keyof typeof constants.signals): boolean {
  return ((BigInt(`0x${fieldOf(status, mask) ?? 0}`) >> BigInt(constants.signals[signal] - 1)) & 1n) === 1n;
}

/** As it was when the process started. */
export const environmentVariable = (pid: number, name: string): string | undefined =>
  new RegExp(`(?:^|\0)${name}=([^\0]*)`).exec(readProc(pid, 'environ'))?.[1];
