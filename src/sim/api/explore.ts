import { DEFAULT_STALL_MS } from '../loop/clock.ts';
import type { Session } from '../run/session.ts';
import type { MaxLatencies, TimeBounds } from '../run/test.ts';
import { greatestOf } from '../run/time-model.ts';
import { reportRace } from '../search/failure-analysis.ts';
import { ProgressLine } from '../search/progress.ts';
import { LEAST_TO_CONDEMN, type SamplePlan, ScheduleSampler, type StopReason } from '../search/sample.ts';
import { endAlike, type FailedTrial, repeat } from '../search/trial.ts';
import { type ExploreOptions, maxLatenciesOf, parseShard } from './options.ts';

/** What a search that found nothing has tried. */
export interface Exploration {
  runs: number;
  /** How many of the runs differed in their choices. */
  schedules: number;
  /** Whether they cover every result that the body can have, within `assumed`. */
  complete: boolean;
  /** Why they do not. */
  incompleteBecause?: string;
  /** How late each kind of I/O, and the process itself, were allowed to be. */
  assumed: { maxLatencyMs: MaxLatencies; maxStallMs: number };
  stoppedBy: StopReason;
  /** Something outside the simulation took part, and its timing was not searched. */
  bestEffort: boolean;
}

const DEFAULT_RUNS = 200;
const DEFAULT_SEED = 1;
const DEFAULT_MAX_LATENCY_MS = 50;

export function samplePlanOf(options: ExploreOptions<unknown>): SamplePlan {
  const {
    timeMs,
    runs = timeMs ? Infinity : DEFAULT_RUNS,
    seed = DEFAULT_SEED,
    maxCallbacks,
    maxStallMs = DEFAULT_STALL_MS,
  } = options;
  const maxLatencies = maxLatenciesOf(options.maxLatencyMs, DEFAULT_MAX_LATENCY_MS);
  return {
    runs,
    timeMs,
    seed,
    maxCallbacks,
    maxLatencies,
    maxStallMs,
    shard: parseShard(options.shard) ?? { index: 1, count: 1 },
  };
}

/** The error keeps its identity and its message. Not every runner shows its stack, so stderr gets the remark too. */
function withRemark(error: unknown, remark: string): unknown {
  const { stack } = Object(error) as { stack?: unknown };
  if (typeof stack === 'string')
    Reflect.set(error as object, 'stack', stack.replace(/(?=\n\s+at )|$/, `\n\n${remark}`));
  process.stderr.write(`loopscope: ${remark}\n`);
  return error;
}

async function ownError(
  session: Session,
  search: ScheduleSampler,
  failing: FailedTrial,
  isCutShort: boolean,
): Promise<unknown> {
  const isStuck = failing.failure.kind === 'deadlock' || failing.failure.kind === 'endless';
  const detailed = isStuck && !isCutShort ? await repeat(session, failing, true) : failing;
  const { error } = (endAlike(detailed, failing) ? (detailed as FailedTrial) : failing).failure;
  const remark =
    isCutShort && search.runs < LEAST_TO_CONDEMN
      ? `Time ran out before it was clear whether order is the cause: the body failed in every order tried (${search.tried}).`
      : `Order is not the cause: the body failed in every order tried (${search.tried}).`;
  return withRemark(error, remark);
}

function endingOf(
  search: ScheduleSampler,
  { maxLatencies, maxStallMs }: TimeBounds,
  stoppedBy: Exploration['stoppedBy'],
): string {
  if (!search.gap)
    return `. That covers every order in which I/O is up to ${greatestOf(maxLatencies)} ms late and the process is held up for up to ${maxStallMs} ms.`;
  return stoppedBy === 'timeout' ? ". It stopped early to fit the test's timeout: raise that to search further." : '.';
}

export async function exploreIn(session: Session, options: ExploreOptions<unknown>): Promise<Exploration> {
  const progress = new ProgressLine(options.progress);
  try {
    const plan = samplePlanOf(options);
    const search = new ScheduleSampler(session, plan);
    const stoppedBy = await search.run(progress);
    const { failing, passing, runs } = search;
    if (failing && passing) throw await reportRace(session, progress, { failing, passing, runs: search.failedAt });
    if (failing) throw await ownError(session, search, failing, stoppedBy === 'timeout' || stoppedBy === 'timeMs');
    progress.conclude(
      `no failure in ${search.tried}${endingOf(search, plan, stoppedBy)}`,
      stoppedBy === 'timeout' && search.gap !== undefined,
    );
    const { gap } = search;
    return {
      runs,
      schedules: search.schedules.size,
      complete: gap === undefined,
      ...(gap && { incompleteBecause: gap }),
      assumed: { maxLatencyMs: plan.maxLatencies, maxStallMs: plan.maxStallMs },
      stoppedBy,
      bestEffort: session.touchedOutside,
    };
  } finally {
    progress.clear();
  }
}
