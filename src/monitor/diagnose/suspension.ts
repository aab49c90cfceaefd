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
    const ranMs = samples.filter(({ at }) => at > freeze.from && at < freeze.to).length * samplingMs;
    const ms = Math.max(0, overlapMs(freeze, interval) - Math.max(0, ranMs - samplingMs));
    if (freeze.cause === 'throttled') lost.throttledMs += ms;
    else if (freeze.cause === 'suspended' && !isDutyCycle) lost.suspendedMs += ms;
  }
  return lost;
}

export function suspension(interval: Interval, ms: number, throttledMs = 0): Diagnosis {
  return {
    ...blank(interval, ms),
    kind: 'paused',
    activity: 'suspended',
    ...(throttledMs > 0 && { throttledMs: Math.round(throttledMs) }),
  };
}
