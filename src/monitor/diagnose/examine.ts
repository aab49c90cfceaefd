import { causePlace } from '../../model/causes.ts';
import type { Heap, Queue } from '../../model/finding.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { Stall } from '../messages.ts';
import { askerOf } from './asker.ts';
import { callTreeOf } from './call-tree.ts';
import { type Charge, chargeFor, linesAround, runningPackage } from './charge.ts';
import { type Blame, blameFor, byFunction, placeOf, stackOf } from './culprit.ts';
import { blank, type Diagnosis, isExpected, requestDuring } from './diagnosis.ts';
import { codeFacts, type Facts, frameCounts, sharesIn } from './facts.ts';
import { allocatingSamples, codeSamples, gcShare, isNearLimit } from './garbage-collection.ts';
import type { CauseHistory } from './history.ts';
import { loopPosition } from './loop-position.ts';
import { applyRules } from './rules/rules.ts';
import type { Sample } from './profile.ts';
import { hasApplication, type Located, locate, shareOf } from './samples.ts';
import { stallParts } from './shares.ts';
import { blameForSpread, isSpreadOut } from './spread.ts';
import { blameForChain, blameForFlow, isChain, looksLikeChain } from './starvation.ts';
import type { StallStretch } from './stretches.ts';

/** Below this share of the samples, the application's code was only passing by. */
const MIN_OWNED_SHARE = 0.2;

export type Context = {
  stall: Stall;
  scripts: Scripts;
  heap: Heap | null;
  isWorker: boolean;
  hasSqlite: boolean;
  history: CauseHistory;
  nearby: Sample[];
};

type Accusation = Pick<Diagnosis, 'activity' | 'culprit' | 'caller' | 'native' | 'phase' | 'queue'> &
  Partial<Diagnosis>;

/** A stretch, with whose work it was. */
export type Examined = {
  stretch: StallStretch;
  code: Located[];
  chain: Queue | null;
  blame: Blame | null;
  charge: Charge | null;
  accusation: Accusation;
};

const busySamples = ({ samples }: StallStretch) =>
  samples.filter(({ state, weight }) => state !== 'idle' && weight > 0);

export function examine(stretch: StallStretch, { stall, scripts, heap, history, nearby }: Context): Examined {
  const { timed } = stretch;
  const samples = busySamples(stretch);
  const weightless = stretch.samples.filter(({ weight }) => weight === 0);
  const during = codeSamples(samples, weightless);
  const seen = loopPosition(during);
  const isHeapFull = isNearLimit(heap) && gcShare(samples) > 0.5 && !during.some(hasApplication);
  const code = isHeapFull ? allocatingSamples(locate(nearby, scripts)) : during;
  const isMain = stall.beforeLoop || (stall.entryLoading && seen.inLoader);
  const hostKnowsQueue = timed?.shape === 'callback' || timed?.shape === 'chain';
  const queue = seen.inLoader && isMain ? null : hostKnowsQueue ? timed.queue : seen.queue;
  const repeats = (inQueue: Queue) =>
    timed ? timed.shape === 'chain' && isChain(code, timed.steps) : looksLikeChain(samples, inQueue);
  const chain = queue && !seen.inLoader && repeats(queue) ? queue : null;

  const isOwned = shareOf(byFunction(code).flat(), code) >= MIN_OWNED_SHARE;
  const suspect = blameForFlow(code) ?? (chain ? blameForChain(code, chain) : isOwned ? blameFor(code, history) : null);
  const isChance = suspect && !chain && isSpreadOut(suspect, code);
  const blame = isChance ? blameForSpread(code, suspect) : suspect;
  // A collection with no code to blame interrupted that request by chance.
  const isWork = (blame !== null && !isHeapFull) || gcShare(samples) <= 0.5 || runningPackage(samples) !== null;
  const request = isWork ? (timed?.request ?? requestDuring(stretch, stretch.ms, stall)) : null;
  const asker = isWork && timed?.askedAt ? askerOf(timed.askedAt, scripts) : null;
  const charge = chargeFor({ blame, code, asker, route: request?.route ?? null, history });
  const isLoading = seen.inLoader || suspect?.activity === 'module-loading';
  const accusation: Accusation = {
    activity: blame?.activity ?? (isLoading ? 'module-loading' : 'unknown'),
    native: blame?.native ?? null,
    phase: isMain ? 'main' : (timed?.phase ?? seen.phase),
    queue,
    ...request,
    ...whoseWork(blame, charge),
    ...(blame && { stack: stackOf(blame), share: Math.round(shareOf(blame.samples, code) * 100) / 100 }),
  };
  const doubts = blame
    ? [
        isHeapFull && 'The line is the one that ran most between the collections of these seconds.',
        charge?.note ?? (charge?.step && blame.note),
        blame.samples.length < 2 && 'This rests on a single sample.',
      ]
    : [isChance ? 'No one line stands out.' : whyNoLine(samples, seen.inLoader)];
  const note = doubts.filter(Boolean).join(' ');
  return { stretch, code, chain, blame, charge, accusation: note ? { ...accusation, note } : accusation };
}

function whoseWork(
  blame: Blame | null,
  charge: Charge | null,
): Pick<Accusation, 'culprit' | 'caller'> & Partial<Diagnosis> {
  const inner = blame?.steps.at(-1);
  const culprit = inner ? placeOf(inner) : null;
  const isOwnLine = inner !== undefined && charge?.step === inner;
  const caller = charge && !isOwnLine ? charge.place : null;
  const called =
    charge?.package ?? (isOwnLine ? null : charge ? runningPackage(blame?.samples ?? []) : inner?.source.package);
  const lines = charge?.step && linesAround(charge.step, isOwnLine && blame?.activity === 'javascript');
  return {
    culprit,
    caller,
    ...(caller && charge?.call && { call: charge.call }),
    ...(called && { package: called }),
    ...(lines && { lines }),
    ...((culprit ?? caller) && {
      excerpts: [
        (culprit && inner?.source.text()?.excerpt(culprit)) ?? [],
        (caller && charge?.text?.excerpt(caller)) ?? [],
      ].flat(),
    }),
  };
}

function whyNoLine(samples: Located[], inLoader: boolean): string {
  if (samples.length === 0) return 'No sample fell inside this stall.';
  if (inLoader) return 'The time went on reading and compiling modules.';
  return gcShare(samples) > 0.5
    ? 'No one piece of code ran between the collections.'
    : 'The time went on Node itself, with none of your code on the stack.';
}

function cpuShareOf({ ms, threadTime }: Stall): number | null {
  if (!threadTime) return null;
  return Math.min(1, Math.round((threadTime.cpuMs / Math.max(1, ms - threadTime.runQueueMs)) * 100) / 100);
}

/** Works out the evidence for the rules, adding it to that of the cause's earlier stalls. */
export function factsOf({ stretch, code, chain, blame, charge, accusation }: Examined, context: Context): Facts {
  const counts = frameCounts(busySamples(stretch), blame?.samples ?? code);
  const place = causePlace(accusation);
  const key = place && `${place.file}:${accusation.lines?.[0] ?? place.line}:${place.column}`;
  return {
    ms: Math.round(stretch.ms),
    activity: accusation.activity,
    native: accusation.native,
    chain,
    isManyCallbacks: stretch.timed?.shape === 'many',
    isWorker: context.isWorker,
    hasSqlite: context.hasSqlite,
    cpuShare: cpuShareOf(context.stall),
    called: accusation.package ?? null,
    ...codeFacts(blame, charge, code, chain !== null),
    ...sharesIn(key ? context.history.add(key, counts) : counts),
    heap: context.heap,
  };
}

export function verdictOn(examined: Examined, context: Context): Diagnosis {
  const { stretch, accusation } = examined;
  const { stall, heap } = context;
  const samples = busySamples(stretch);
  const verdict = applyRules(factsOf(examined, context));
  const gcMs = Math.round(gcShare(samples) * stretch.ms);
  return {
    ...blank(stretch, stretch.ms),
    ...accusation,
    ...verdict,
    expected: isExpected(stretch, stretch.ms, stall.expected),
    ...(stall.inFlight.length > 0 && { inFlight: stall.inFlight }),
    ...(gcMs > 0 && { gcMs }),
    ...(heap && (verdict.kind === 'gc' || isNearLimit(heap)) && { heap }),
    ...(samples.length > 0 && { parts: stallParts(samples, stretch.ms), samples: callTreeOf(samples, stretch.ms) }),
  };
}
