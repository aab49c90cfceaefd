import { hostname } from 'node:os';
import type { Finding } from '../model/finding.ts';
import type { Holder, Pending } from '../model/pending.ts';
import { FORMAT_VERSION, type Header } from '../model/recording.ts';
import { now } from '../monitor/clock.ts';
import { blank } from '../monitor/diagnose/diagnosis.ts';
import { originAt, toFinding } from '../monitor/output/records.ts';
import { Scripts } from '../source/scripts.ts';
import { readSource } from '../source/text.ts';
import type { NativeWait } from './native-wait.ts';
import type { NodeProcess } from './node-process.ts';
import { isRunning } from './proc.ts';

/** Reads files as the process sees them, which matters where it has mounts of its own. */
export function scriptsOf(target: NodeProcess): Scripts {
  const { pid } = target;
  const readFile = (path: string) => readSource(isRunning(target) ? `/proc/${pid}/root${path}` : path);
  return new Scripts({ pid, procRoot: '/proc', readFile });
}

/** `node` is empty where the process could not be asked for its version. */
export function headerOf({ pid, title, cwd }: NodeProcess, node: string, at: number, thresholdMs: number): Header {
  const format = { type: 'header', format: 'loopscope', version: FORMAT_VERSION } as const;
  return { ...format, ...originAt(at, 0), hostname: hostname(), pid, node, title, cwd, thresholdMs, launcher: false };
}

export function pendingOf({ pid }: NodeProcess, threadId: number, holders: Holder[]): Pending {
  return { type: 'pending', ...originAt(now(), threadId), pid, holders, requests: [], awaits: [] };
}

export const nativeWaitFields = ({ activity, doing }: NativeWait): Pick<Finding, 'activity' | 'native' | 'note'> => ({
  activity,
  native: `a native call, ${doing}`,
  note: 'Its line cannot be seen until that call returns.',
});

export function nativeWaitFinding({ pid }: NodeProcess, wait: NativeWait, from: number): Finding {
  const to = now();
  const diagnosis = { ...blank({ from, to }, to - from), ...nativeWaitFields(wait) };
  return { ...toFinding(diagnosis, { threadId: 0, launcher: false, ongoing: true }), pid };
}
