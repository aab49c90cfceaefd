import { closeSync, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { LoopscopeError } from '../model/errors.ts';
import type { ProcessInfo } from '../monitor/messages.ts';
import { isLauncherScript } from '../monitor/host/process-info.ts';
import {
  allProcesses,
  descendantsOf,
  environmentVariable,
  fieldOf,
  type ProcessStat,
  readProc,
  readProcLink,
  statOf,
} from './proc.ts';

const MAX_PROCESSES = 64;
/** `node::Start`, which Node's executable exports, or imports from libnode. Bun and Deno have no such symbol. */
const NODE_SYMBOL = '_ZN4node5StartEiPPc';
/** The names of an executable's symbols come before its code. */
const SYMBOLS_WITHIN_BYTES = 16 * 1024 * 1024;
/** Node's options whose value may follow as an argument of its own. */
const TAKES_VALUE =
  /^(?:-r|-C|--(?:require|import|loader|experimental-loader|conditions|env-file(?:-if-exists)?|title|watch-path|inspect-port|debug-port|input-type))$/;
/** These replace their command line with a title. */
const LAUNCHER_TITLE = /^(?:npm|npx|pnpm|yarn|PM2)\b/;

/** `flags` are Node's own options, as far as they can be seen. */
export type NodeProcess = ProcessStat & ProcessInfo & { flags: string[] };

const knownExecutables = new Map<string, boolean>();

function hasNodeSymbol(executable: string): boolean {
  const descriptor = openSync(executable, 'r');
  try {
    const bytes = Buffer.allocUnsafeSlow(SYMBOLS_WITHIN_BYTES);
    return bytes.subarray(0, readSync(descriptor, bytes)).includes(NODE_SYMBOL);
  } finally {
    closeSync(descriptor);
  }
}

/** Goes by the executable's contents, as its name and the process's title can be anything. */
export function isNode(pid: number): boolean {
  try {
    const executable = `/proc/${pid}/exe`;
    const { dev, ino } = statSync(executable);
    const key = `${dev}:${ino}`;
    if (!knownExecutables.has(key)) knownExecutables.set(key, hasNodeSymbol(executable));
    return knownExecutables.get(key) === true;
  } catch {
    return false;
  }
}

function realScript(pid: number, cwd: string, script: string): string {
  try {
    return realpathSync(`/proc/${pid}/root${resolve(cwd, script)}`);
  } catch {
    return resolve(cwd, script);
  }
}

export function describeProcess(stat: ProcessStat): NodeProcess {
  const { pid } = stat;
  const [command = '', ...args] = readProc(pid, 'cmdline').split('\0').filter(Boolean);
  const scriptAt = args.findIndex((arg, index) => !arg.startsWith('-') && !TAKES_VALUE.test(args[index - 1] ?? ''));
  const own = scriptAt < 0 ? args : args.slice(0, scriptAt);
  const fromEnvironment = environmentVariable(pid, 'NODE_OPTIONS')?.split(' ') ?? [];
  // With `node -e`, the first argument is no script and may be a secret.
  const script = own.some((flag) => /^(?:-[ep]+$|--eval|--print)/.test(flag)) ? undefined : args[scriptAt];
  const cwd = readProcLink(pid, 'cwd');
  const launcher =
    LAUNCHER_TITLE.test(command) ||
    own.some((flag) => /^--(?:watch|watch-path|test|run)(?:=|$)/.test(flag)) ||
    (script !== undefined && isLauncherScript(realScript(pid, cwd, script)));
  const title = basename(script ?? command.split(' ')[0] ?? '');
  return { ...stat, title, cwd, launcher, flags: [...fromEnvironment, ...own] };
}

/** This process, and those that started it, such as npx. */
function ownLine(): Set<number> {
  const pids = new Set<number>();
  for (let stat = statOf(process.pid); stat && (pids.size === 0 || !isApplication(stat)); stat = statOf(stat.parent))
    pids.add(stat.pid);
  return pids;
}

const isApplication = (stat: ProcessStat) => isNode(stat.pid) && !describeProcess(stat).launcher;

export function nodeProcessesAmong(stats: ProcessStat[]): NodeProcess[] {
  const own = ownLine();
  return stats.filter(({ pid }) => !own.has(pid) && isNode(pid)).map(describeProcess);
}

/** Node passes SIGUSR1 on from a cluster's primary to each of these. */
export const clusterWorkersOf = (pid: number): number[] =>
  allProcesses().flatMap((each) =>
    each.parent === pid && environmentVariable(each.pid, 'NODE_UNIQUE_ID') ? each.pid : [],
  );

export const userOf = (pid: number): number => Number.parseInt(fieldOf(readProc(pid, 'status'), 'Uid') ?? '');

export const processGone = (pid: number): LoopscopeError =>
  new LoopscopeError('LOOPSCOPE_NO_PROCESS', `There is no process ${pid}. Run \`loopscope attach\` to list yours.`);

/** The process and the Node processes below it, children first. Launchers are left out unless there is nothing else. */
export function targetsFor(pid: number): NodeProcess[] {
  const root = statOf(pid);
  // A thread's id has an entry too, and a signal sent to it reaches its process.
  if (!root || fieldOf(readProc(pid, 'status'), 'Tgid') !== String(pid)) throw processGone(pid);
  if (!readProcLink(pid, 'exe') && userOf(pid) !== process.getuid?.()) {
    const message = `Process ${pid} belongs to another user (uid ${userOf(pid)}). Run attach as that user.`;
    throw new LoopscopeError('LOOPSCOPE_OTHER_USER', message);
  }
  const all = nodeProcessesAmong([root, ...descendantsOf(pid)]).reverse();
  const applications = all.filter(({ launcher }) => !launcher);
  const targets = applications.length > 0 ? applications : all;
  if (targets.length === 0) {
    const what = readProcLink(pid, 'exe') ? 'is not Node' : 'cannot be read, as after a change of user or capabilities';
    const message = `Process ${pid} (${root.name}) ${what}, and has no Node process below it. Run \`loopscope attach\` to list yours.`;
    throw new LoopscopeError('LOOPSCOPE_NOT_NODE', message);
  }
  if (targets.length > MAX_PROCESSES) {
    const message = `There are ${targets.length} Node processes below ${pid}, and the limit is ${MAX_PROCESSES}. Give the pid of one of them.`;
    throw new LoopscopeError('LOOPSCOPE_TOO_MANY_PROCESSES', message);
  }
  return targets;
}
