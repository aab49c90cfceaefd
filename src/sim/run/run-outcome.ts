import type { Clock } from '../loop/clock.ts';
import type { Coverage } from '../loop/coverage.ts';
import { UncertainClock } from '../loop/uncertain-clock.ts';

export interface Failure {
  /** `fatal` says nothing about the code under test: the run escaped, was refused a call or was aborted. */
  readonly kind: 'throw' | 'rejection' | 'exception' | 'deadlock' | 'endless' | 'fatal';
  readonly error: unknown;
}

export interface RunOutcome {
  readonly failure: Failure | undefined;
  readonly value: unknown;
  readonly callbacks: number;
  /** `stamped` if only files or responses were given the time. */
  readonly clockUse: 'read' | 'stamped' | undefined;
  readonly coverage: Coverage;
  /** A few of the timers that were still set at its end. */
  readonly leftTimers: readonly string[];
}

export function clockUseOf(clock: Clock): RunOutcome['clockUse'] {
  if (!(clock instanceof UncertainClock) || clock.glanceCount === 0) return undefined;
  return clock.wasRead ? 'read' : 'stamped';
}
