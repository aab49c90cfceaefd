import { formatMs } from '../../model/format.ts';
import type { Interval } from '../messages.ts';
import { blank, type Diagnosis, overlapMs } from './diagnosis.ts';
import type { Sample } from './profile.ts';

/**
 * Time that the watchdog lost too. Under a CPU limit, or in the queue for a core, slow code only gets slower and keeps
 * the blame; a suspension is nobody's fault.
 */
export type Freeze = Interval & { cause: 'throttled' | 'queued' | 'suspended' };

/** Several short freezes with work between them are a CPU limit at work, even where the cgroup does not say so. */
const DUTY_CYCLE_FREEZES = 3;

export type LostTime = { suspendedMs: number; throttledMs: number };

export function lostTime(
  interval: Interval,
  freezes: readonly Freeze[],
  samples: readonly Sample[],
  samplingMs: number,
): LostTime {
  const during = freezes.filter((freeze) => overlapMs(freeze, interval) > 0);
  const isDutyCycle = during.filter(({ cause }) => cause === 'suspended').length >= DUTY_CYCLE_FREEZES;
  const lost = { suspendedMs: 0, throttledMs: 0 };
  for (const freeze of during) {
    // A freeze's edges are known only to within a tick of the watchdog; samples show when the process did run.
    const ranMs = samples.filter(({ at, forced }) => !forced && at > freeze.from && at < freeze.to).length * samplingMs;
    const ms = Math.max(0, overlapMs(freeze, interval) - Math.max(0, ranMs - samplingMs));
    if (freeze.cause === 'throttled') lost.throttledMs += ms;
    else if (freeze.cause === 'suspended' && !isDutyCycle) lost.suspendedMs += ms;
  }
  return lost;
}

/** The loop was late, and no code is to blame. */
export function suspension(interval: Interval, ms: number, { throttledMs = 0, runQueueMs = 0 } = {}): Diagnosis {
  const paused = { ...blank(interval, ms), kind: 'paused', activity: 'suspended' } as const;
  if (throttledMs >= 1) {
    const advice = 'The loop was not at fault: other threads or processes used up the CPU limit.';
    return { ...paused, rule: 'cpu-limit', advice, throttledMs: Math.round(Math.min(ms, throttledMs)) };
  }
  if (runQueueMs >= 1) {
    const advice = `${formatMs(ms - runQueueMs)} of it was work, and the rest was waiting for a core. Give the process more CPU, or run less beside it.`;
    return { ...paused, rule: 'no-core', advice, runQueueMs: Math.round(runQueueMs) };
  }
  const advice =
    'No code is to blame. Look for SIGSTOP, a paused container or virtual machine, swapping, or other processes taking the CPU.';
  return { ...paused, rule: 'suspended', advice };
}
