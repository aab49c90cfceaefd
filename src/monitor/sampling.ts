import { topic } from './port.ts';

// Outside Windows, each of V8's samples is a signal to the sampled thread. Node retries whatever a signal interrupts,
// but other native code may not, so a thread that has loaded such code is sampled less, or not at all.

/** Every stall of the default threshold gets a sample. On Windows, V8 may spin a core for any period under 100 ms. */
export const PRODUCTION_MS = process.platform === 'win32' ? 110 : 49;
export const RUN_MS = 10;

/**
 * SQLite waits for a lock in sleeps of 100 ms, and counts an interrupted one in full. After the first, a signal at this
 * period falls 10 ms before the end of every tenth sleep.
 */
export const SPARSE_MS = 990;

/** For native code that no period is safe for. Stalls are timed, but name no line. */
export const UNSAMPLED = Number.POSITIVE_INFINITY;

/** The thread has ended its profiles, and waits for the `resampled` flag. Its new period is in its shared state. */
export const RESAMPLE = topic('resample');

/** Starts the title of each of our profiles; the host's clock follows it. */
export const PROFILE_TITLE = 'loopscope ';

/** A sample reaches its profile when V8's sampling thread next wakes, so a profile ends this long after its last one. */
export const deliveryMs = (samplingMs: number): number => samplingMs * 1.2 + 10;
