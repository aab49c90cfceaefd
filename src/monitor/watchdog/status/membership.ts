import { readFileSync, readlinkSync, writeFileSync } from 'node:fs';

// Anyone on the machine can reach an abstract socket, so a process must prove that it belongs to the group. Only a
// process can name its own threads, and anyone can read the name, even after one of the two has dropped root. So a
// member names its watchdog thread after the hash of a secret, and greets the holder with that secret.

const crypto = () => process.getBuiltinModule('node:crypto');
/** Linux keeps 15 characters of a thread's name. */
const threadNameFor = (secret: string) => crypto().hash('sha256', secret, 'base64url').slice(0, 15);

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

const parentOf = (pid: number) => Number(/^PPid:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1]);

/** `first` and its ancestors, nearest first. Without /proc, only `first`. */
export function ancestors(first = process.ppid): number[] {
  const pids = [];
  for (let pid = first; pid > 0; pid = parentOf(pid)) pids.push(pid);
  return pids;
}

/** Returns the thread's path under /proc, or undefined where it cannot be named. */
function nameThisThread(name: string): string | undefined {
  try {
    const thread = readlinkSync('/proc/thread-self');
    writeFileSync(`/proc/${thread}/comm`, name);
    return thread;
  } catch {
    return undefined;
  }
}

/** The greeting with which this process joins a group. */
export function proveIdentity(): string {
  const secret = crypto().randomUUID();
  return `${nameThisThread(threadNameFor(secret)) ?? ''} ${secret}`;
}

/** Returns a test of whether a greeting comes from `groupPid` or a descendant. Without /proc, all pass. */
export function verifierFor(groupPid: number): (greeting: string) => boolean {
  if (!nameThisThread('loopscope')) return () => true;
  return (greeting) => {
    const [, thread, pid, secret = ''] = /^((\d+)\/task\/\d+) ([\w-]+)$/.exec(greeting) ?? [];
    if (!ancestors(Number(pid)).includes(groupPid)) return false;
    return readProc(`${thread}/comm`).trimEnd() === threadNameFor(secret);
  };
}
