import { packageOf } from '../../model/format.ts';
import type { Diagnosis } from './diagnosis.ts';

const POOL_PACKAGES = new Set(['piscina', 'workerpool', 'poolifier', 'synckit']);

/** A worker that sleeps in `Atomics.wait` is waiting for a task, and has no use for its loop. */
export const isParked = ({ native, culprit, caller }: Diagnosis): boolean =>
  native === 'Atomics.wait' && !caller && packageOf(culprit?.file ?? '') !== null;

/** Heavy work in a worker pool is where our own advice puts it. */
export const runsTasks = (diagnosis: Diagnosis): boolean =>
  isParked(diagnosis) ||
  (diagnosis.samples?.frames.some(({ file }) => POOL_PACKAGES.has(packageOf(file) ?? '')) ?? false);
