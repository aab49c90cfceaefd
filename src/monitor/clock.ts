import { performance } from 'node:perf_hooks';

// Captured at load, so that fake timers installed later cannot fool the monitor.
const elapsed = performance.now.bind(performance);
const wallClock = Date.now;
const RealDate = Date;
const origin = Number(process.hrtime.bigint()) / 1e6 - elapsed();

/** Milliseconds on the monotonic clock that every thread, and V8's profiler, share. */
export const now = (): number => origin + elapsed();

export const fromPerformanceTime = (ms: number): number => origin + ms;

export const isoTime = (at: number): string => new RealDate(wallClock() - (now() - at)).toISOString();
