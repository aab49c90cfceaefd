import { type Finding, type Origin, unexplained } from '../../model/finding.ts';
import type { Interval, RequestInfo, Stall } from '../messages.ts';

/** A finding before it is given an identity. `from` is on the monotonic clock. */
export type Diagnosis = Omit<Finding, keyof Origin | 'type' | 'id' | 'ongoing' | 'launcher'> & {
  from: number;
};

export function blank({ from }: Interval, durationMs: number): Diagnosis {
  return { from, durationMs, ...unexplained() };
}

export const overlapMs = (a: Interval, b: Interval): number =>
  Math.max(0, Math.min(a.to, b.to) - Math.max(a.from, b.from));

export const totalOverlapMs = (a: Interval, others: readonly Interval[]): number =>
  others.reduce((total, other) => total + overlapMs(a, other), 0);

/** The request that ran for most of this time, for where callbacks are not followed. */
export const requestDuring = (interval: Interval, ms: number, { requests = [] }: Stall): RequestInfo | undefined =>
  requests.find((run) => overlapMs(run, interval) > ms / 2)?.request;

/** Whether the application marked most of this time as expected. */
export const isExpected = (interval: Interval, ms: number, expected: readonly Interval[]): boolean =>
  totalOverlapMs(interval, expected) > ms * 0.6;

/** Groups items by a key, the largest group first. */
export function groupsOf<T>(items: readonly T[], keyOf: (item: T) => unknown): T[][] {
  const groups = new Map<unknown, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

export const largestGroup = <T>(items: readonly T[], keyOf: (item: T) => unknown): T[] =>
  groupsOf(items, keyOf)[0] ?? [];
