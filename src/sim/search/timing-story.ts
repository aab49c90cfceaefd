import type { Alternative } from '../loop/scheduler.ts';
import type { RecordedDeviation } from './schedule-recorder.ts';

/** Tells in words how the passing of time deviated from the ordinary schedule. */
export function tellTiming(
  { choice, instead, next }: RecordedDeviation,
  named: (operation: Alternative) => string,
): string {
  if (choice.kind === 'duration') return `${next ? named(next) : 'I/O'} took ${instead.label}`;
  return `${instead.label}${next ? `, just before ${named(next)} ${next.kind === 'timer' ? 'fired' : 'ran'}` : ''}`;
}
