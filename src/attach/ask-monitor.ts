import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError } from '../model/errors.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { RecordingReader } from '../model/recording-reader.ts';
import { attachSocketName, greetingFor } from '../monitor/pending/attach-socket.ts';
import { nativeWaitOf } from './native-wait.ts';
import type { NodeProcess } from './node-process.ts';
import { descriptorsOf, fieldOf, isRunning, readProc, readProcLink } from './proc.ts';
import { asRecordsOf } from './process-records.ts';
import type { WatchOptions } from './process-watch.ts';
import { within } from './within.ts';

const LAST_RECORDS_WITHIN_MS = 8000;
/** A stall that the monitor reports this soon was going on before it was asked. */
const ALREADY_STUCK_WITHIN_MS = 1200;

/** The path of the socket of the process's own monitor, if it runs one. */
export function monitorSocketOf({ pid }: NodeProcess): string | undefined {
  const innerPid = Number(fieldOf(readProc(pid, 'status'), 'NSpid')?.split(/\s/).at(-1) ?? pid);
  const name = attachSocketName(innerPid, readProcLink(pid, 'ns/pid'));
  // Anyone could have taken the name, so the socket must be among the process's own.
  const own = new Set(descriptorsOf(pid).values());
  const rows = readProc(process.pid, 'net/unix').matchAll(new RegExp(`(\\d+) @${name}@*$`, 'gm'));
  return [...rows].some(([, inode]) => own.has(`socket:[${inode}]`)) ? `\0${name}` : undefined;
}

/** The monitor's records for the length of the watch. A thread that is already stuck aborts `stop`. */
export async function askMonitor(
  target: NodeProcess,
  path: string,
  { durationMs, thresholdMs }: WatchOptions,
  stop: AbortController,
): Promise<RecordingRecord[]> {
  const { pid } = target;
  const socket = connect(path).on('error', () => {});
  const reader = new RecordingReader();
  const records: RecordingRecord[] = [];
  const stuckBefore = Date.now() + ALREADY_STUCK_WITHIN_MS;
  const closed = new Promise((resolve) => socket.on('close', resolve));
  socket.setEncoding('utf8').on('data', (text: string) => {
    for (const record of reader.write(text)) {
      if (record.type === 'finding' && record.durationMs < thresholdMs) continue;
      records.push(record);
      if (record.type === 'finding' && record.ongoing && !record.expected && Date.now() < stuckBefore) stop.abort();
    }
  });
  if (isRunning(target)) socket.write(greetingFor(pid));
  await Promise.race([closed, sleep(durationMs, undefined, { signal: stop.signal, ref: false }).catch(() => {})]);
  socket.end();
  await within(LAST_RECORDS_WITHIN_MS, closed);
  socket.destroy();
  if (records.length === 0)
    throw new LoopscopeError('LOOPSCOPE_NO_ANSWER', `The monitor in process ${pid} did not answer. Try again.`);
  return asRecordsOf(target, records, nativeWaitOf(pid));
}
