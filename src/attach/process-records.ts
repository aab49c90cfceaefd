import type { Finding } from '../model/finding.ts';
import type { Holder, Pending } from '../model/pending.ts';
import type { Header, RecordingRecord } from '../model/recording.ts';
import { now } from '../monitor/clock.ts';
import { blank } from '../monitor/diagnose/diagnosis.ts';
import { headerRecord, originAt, toFinding } from '../monitor/output/records.ts';
import type { NativeWait } from './native-wait.ts';
import type { NodeProcess } from './node-process.ts';

/** `node` is empty where the process could not be asked for its version. */
export function headerOf(target: NodeProcess, node: string, at: number, thresholdMs: number): Header {
  return { ...headerRecord({ ...target, launcher: false }, thresholdMs, at), pid: target.pid, node };
}

export function pendingOf({ pid }: NodeProcess, threadId: number, holders: Holder[]): Pending {
  return { type: 'pending', ...originAt(now(), threadId), pid, holders, requests: [], awaits: [] };
}

const nativeWaitFields = ({ activity, doing }: NativeWait): Pick<Finding, 'activity' | 'native' | 'note'> => ({
  activity,
  native: `a native call, ${doing}`,
  note: 'Its line cannot be seen until that call returns.',
});

export function nativeWaitFinding({ pid }: NodeProcess, wait: NativeWait, from: number): Finding {
  const to = now();
  const diagnosis = { ...blank({ from, to }, to - from), ...nativeWaitFields(wait) };
  return { ...toFinding(diagnosis, { threadId: 0, launcher: false, ongoing: true }), pid };
}

/** Gives records the process's pid, and says what a stall waits for if it is inside a native call now. */
export function asRecordsOf({ pid }: NodeProcess, records: RecordingRecord[], wait?: NativeWait): RecordingRecord[] {
  return records.map((record) => {
    const isUnseen = record.type === 'finding' && record.ongoing && record.threadId === 0 && !record.culprit;
    return isUnseen && wait ? { ...record, pid, ...nativeWaitFields(wait) } : { ...record, pid };
  });
}
