import type { Alternative } from '../loop/scheduler.ts';
import type { RecordedDeviation } from './schedule-recorder.ts';

type Namer = (operation: Alternative) => string;

/** The least lateness with which a failure was seen. Two zeros mean that the order of I/O alone causes it. */
export interface LeastLateness {
  readonly stallMs: number;
  readonly latencyMs: number;
}

/** Tells in words how the passing of time deviated from the ordinary schedule. */
export function tellTiming({ choice, instead, next }: RecordedDeviation, named: Namer): string {
  const { kind, subject, rival } = choice;
  if (kind === 'duration')
    return subject
      ? `${named(subject)} fired ${instead.label} late`
      : `${next ? named(next) : 'I/O'} took ${instead.label}`;
  const isYes = instead.code === 'yes';
  if (!isYes && instead.code !== 'no') return `${instead.label}${next ? `, just before ${named(next)} ran` : ''}`;
  const [timer, other] = [subject, rival].map((each) => (each ? named(each) : 'a cleared timer'));
  if ('rival' in choice) {
    const [first, second] = isYes ? [timer, other] : [other, timer];
    return `${first} fired before ${second}, as time passed before that was set`;
  }
  return isYes
    ? `${timer} fired in an earlier turn of the loop than it usually does, as its time had already passed`
    : `${timer} fired in a later turn of the loop than it usually does`;
}

export function tellNeeds({ stallMs, latencyMs }: LeastLateness): string {
  const needs = [
    ...(stallMs > 0 ? [`the process to be held up for ${stallMs} ms`] : []),
    ...(latencyMs > 0 ? [`I/O to be ${latencyMs} ms late`] : []),
  ];
  return needs.length > 0 ? `\nThat takes ${needs.join(', and ')}. With less, it passed.` : '';
}
