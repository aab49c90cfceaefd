import { DelayTally, roundMs } from '../model/delay.ts';
import type { Delay } from '../model/recording.ts';
import { now } from './clock.ts';
import { type Beat, type SharedState, SLOT } from './shared-state.ts';

export const STATS_WINDOW_MS = 10_000;

/** The last ten seconds of one thread, with any stall in progress. Reading resets nothing. */
export type Stats = {
  /** `blocked` while a stall is in progress. */
  status: 'ok' | 'blocked';
  /** How long the loop has been held up right now. */
  currentDelayMs: number;
  minDelayMs: number;
  meanDelayMs: number;
  maxDelayMs: number;
  stddevDelayMs: number;
  p50DelayMs: number;
  p90DelayMs: number;
  p99DelayMs: number;
  /** From 0 to 1. */
  utilization: number;
  /** The longest wait for a pool thread; null until the pool has been probed. */
  poolWaitMs: number | null;
  /** Since monitoring began, capped repeats included; start-up, suspensions and expected stalls are not. */
  stalls: number;
  stalledMs: number;
};

export function utilizationBetween(older: Beat, newer: Beat): number {
  const busy = 1 - (newer.idleMs - older.idleMs) / (newer.at - older.at);
  return Math.round(Math.min(1, Math.max(0, busy || 0)) * 1000) / 1000;
}

export type Recent = { delay: Delay; utilization: number; poolWaitMs: number | null };

/** How long the stall in progress has lasted, or 0. */
export function blockedMs(state: SharedState, at = now()): number {
  const lateMs = state.lateMs(at);
  return lateMs >= state.get(SLOT.thresholdMs) ? lateMs : 0;
}

/** The one reading of the present behind `stats()`, `/health`, `/metrics` and OpenTelemetry. It works on either thread. */
export function readRecent(
  state: SharedState,
  windowMs = STATS_WINDOW_MS,
): Recent & { currentMs: number; blockedMs: number } {
  const at = now();
  // Read before the beats: a stall that ends in between is then counted twice, not missed.
  const blocked = blockedMs(state, at);
  // Start-up is left out once it is over. While it blocks, nobody knows that it will end.
  const currentMs = state.get(SLOT.startingUp) ? blocked : state.lateMs(at);
  const tally = new DelayTally();
  let newest: Beat | undefined;
  let oldest: Beat | undefined;
  for (const beat of state.recentBeats()) {
    newest ??= currentMs > 0 ? { ...beat, at: beat.at + currentMs } : beat;
    oldest = beat;
    if (beat.at < at - windowMs) break;
    if (beat.lateMs >= 0) tally.recordGap(beat.lateMs, beat.periodMs);
  }
  if (currentMs > 0) tally.recordGap(currentMs, state.get(SLOT.beatMs));
  const poolWaitMs = state.get(SLOT.poolWaitMs);
  return {
    currentMs,
    blockedMs: blocked,
    delay: tally.read(),
    utilization: oldest && newest ? utilizationBetween(oldest, newest) : 0,
    poolWaitMs: poolWaitMs >= 0 ? roundMs(poolWaitMs) : null,
  };
}

export function readStats(state: SharedState): Stats {
  const { currentMs, blockedMs, delay, utilization, poolWaitMs } = readRecent(state);
  return {
    status: blockedMs > 0 ? 'blocked' : 'ok',
    currentDelayMs: roundMs(currentMs),
    minDelayMs: delay.minMs,
    meanDelayMs: delay.meanMs,
    maxDelayMs: delay.maxMs,
    stddevDelayMs: delay.stddevMs,
    p50DelayMs: delay.p50Ms,
    p90DelayMs: delay.p90Ms,
    p99DelayMs: delay.p99Ms,
    utilization,
    poolWaitMs,
    stalls: state.get(SLOT.stalls),
    stalledMs: roundMs(state.get(SLOT.stalledMs)),
  };
}
