import { setTimeout as sleep } from 'node:timers/promises';
import { formatMs, formatPercent, printable } from '../model/format.ts';
import { now } from '../monitor/clock.ts';
import { nodeProcessesAmong, userOf } from './node-process.ts';
import { ageMs, allProcesses, fieldOf, readProc, statOf } from './proc.ts';

const MEASURE_MS = 300;

const formatAge = (ms: number) => (ms < 7_200_000 ? formatMs(ms) : `${Math.round(ms / 3_600_000)} h`);

/** A table of this user's Node processes, busiest first. Root sees everyone's. It only reads /proc. */
export async function listingText(): Promise<string> {
  const user = process.getuid?.();
  const found = nodeProcessesAmong(allProcesses().filter(({ pid }) => user === 0 || userOf(pid) === user));
  if (found.length === 0) return 'loopscope: You have no other Node process running.';
  const cpuBefore = found.map(({ pid }) => statOf(pid)?.cpuMs ?? 0);
  const startedAt = now();
  await sleep(MEASURE_MS);
  const elapsedMs = now() - startedAt;
  const rows = found
    .flatMap((each, index) => {
      const stat = statOf(each.pid);
      return stat ? { ...each, share: (stat.cpuMs - (cpuBefore[index] ?? 0)) / elapsedMs } : [];
    })
    .sort((a, b) => b.share - a.share || b.cpuMs - a.cpuMs)
    .map((each) => [
      String(each.pid),
      formatPercent(each.share),
      `${Math.round(Number.parseInt(fieldOf(readProc(each.pid, 'status'), 'VmRSS') ?? '0') / 1024)} MB`,
      formatAge(ageMs(each)),
      printable(`${each.title}${each.launcher ? ' (launcher)' : ''} in ${each.cwd}`),
    ]);
  const table = [['pid', 'cpu', 'memory', 'age', 'script'], ...rows].map(
    (cells) => `${cells.slice(0, -1).reduce((line, cell) => line + cell.padStart(10), '')}  ${cells.at(-1)}`,
  );
  return [...table, 'Look into one with `loopscope attach PID`.'].join('\n');
}
