// Finds the least stall and the least latency with which a failure still happens.
import { IO_KINDS } from '../../model/trace.ts';
import type { MaxLatencies } from '../run/test.ts';
import { greatestOf } from '../run/time-model.ts';
import { type LooseSchedule, scheduleOf } from './schedule-recorder.ts';
import { LONGEST_HOLD } from './strategies.ts';
import type { LeastLateness } from './timing-story.ts';
import { type Conditions, endAlike, type Trial } from './trial.ts';

/** With no latency at all, I/O could not even be overtaken. So this much counts as a matter of order alone. */
const ORDER_ONLY_MS = 1;
const MAX_SINGLES = 40;

/** Runs a schedule under other conditions. It gives nothing once the time for shrinking is up. */
export type AttemptUnder = (conditions: Conditions, schedule: LooseSchedule) => Promise<Trial | undefined>;

const withStall = (conditions: Conditions, maxStallMs: number): Conditions => ({ ...conditions, maxStallMs });

function withLatency(conditions: Conditions, ms: number): Conditions {
  const entries = IO_KINDS.map((kind) => [kind, Math.min(ms, conditions.maxLatencies[kind])]);
  return { ...conditions, maxLatencies: Object.fromEntries(entries) as MaxLatencies };
}

/** Less lateness may need another deviation, such as a tie between two timers going the other way. */
async function failureUnder(conditions: Conditions, best: Trial, attempt: AttemptUnder): Promise<Trial | undefined> {
  const { deviations } = best.recorder;
  // Durations are shares of the bound, so the whole of a smaller bound stands in for a part of a larger.
  const longest = deviations.map((each) => (each.choice.kind === 'duration' ? { ...each, count: LONGEST_HOLD } : each));
  const same = await attempt(conditions, scheduleOf(longest, 'key'));
  if (!same || endAlike(same, best)) return same;
  const kept = same.recorder.deviations;
  for (const point of [...same.recorder.candidates.values()].slice(-MAX_SINGLES).reverse()) {
    if (kept.length >= deviations.length) break;
    const trial = await attempt(conditions, scheduleOf([...kept, { ...point, count: LONGEST_HOLD }], 'key'));
    if (!trial || endAlike(trial, best)) return trial;
  }
  return undefined;
}

async function lower(
  trial: Trial,
  leastMs: number,
  mostMs: number,
  vary: typeof withStall,
  attempt: AttemptUnder,
): Promise<Trial> {
  let best = trial;
  // Most failures need none, so the least is tried first.
  for (let [low, high, ms] = [leastMs, mostMs, leastMs]; low < high; ms = Math.floor((low + high) / 2)) {
    const failing = await failureUnder(vary(best.conditions, ms), best, attempt);
    if (failing) [best, high] = [failing, ms];
    else low = ms + 1;
  }
  return best;
}

/** The same failure, under the tightest conditions that give it. */
export async function withLeastLateness(trial: Trial, attempt: AttemptUnder): Promise<Trial> {
  const { maxStallMs, maxLatencies } = trial.conditions;
  const best = await lower(trial, 0, maxStallMs, withStall, attempt);
  return lower(best, ORDER_ONLY_MS, greatestOf(maxLatencies), withLatency, attempt);
}

export function needsOf({ maxStallMs, maxLatencies }: Conditions): LeastLateness {
  const latencyMs = greatestOf(maxLatencies);
  return { stallMs: maxStallMs, latencyMs: latencyMs > ORDER_ONLY_MS ? latencyMs : 0 };
}
