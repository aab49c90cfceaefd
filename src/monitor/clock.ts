import { performance } from 'node:perf_hooks';

/** The fake timers of Sinon, Jest and Vitest keep each original on their clock. */
export function unfaked<T extends object>(builtIn: T, name: string): T {
  return (builtIn as { clock?: Record<string, T> }).clock?.[`_${name}`] ?? builtIn;
}

// Captured at load, so that fake timers installed later cannot fool the monitor.
const elapsed = ((Object.getPrototypeOf(performance) as Partial<typeof performance>).now ?? performance.now).bind(
  performance,
);
const wallClock = Date.now;
const RealDate = Date;
const origin = Number(unfaked(process.hrtime, 'hrtime').bigint()) / 1e6 - elapsed();

/** Milliseconds on the monotonic clock that every thread, and V8's profiler, share. */
export const now = (): number => origin + elapsed();

export const fromPerformanceTime = (ms: number): number => origin + ms;

export const isoTime = (at: number): string => new RealDate(wallClock() - (now() - at)).toISOString();
