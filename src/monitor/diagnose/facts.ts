import { basename } from 'node:path';
import type { Activity, Heap, Queue } from '../../model/finding.ts';
import { REGEXP_PREFIX } from '../../source/frames.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import type { Charge } from './charge.ts';
import type { Blame, LocatedFrame } from './culprit.ts';
import type { Counts } from './history.ts';
import { isApplication, type Located, weightOf } from './samples.ts';

/** A loop, or a call such as `map` that runs a function for each item. `where` is like `orders.js:12`. */
export type Iteration = { kind: string; where: string };

/** All that the rules may know about a stall. It is plain data, so that a test can save it. */
export type Facts = {
  ms: number;
  activity: Activity;
  native: string | null;
  /** The queue that never emptied, if one did not. */
  chain: Queue | null;
  /** Many short callbacks made up the stall. */
  isManyCallbacks: boolean;
  isWorker: boolean;
  /** The thread has loaded SQLite. */
  hasSqlite: boolean;
  /** The share of the stall in which the thread computed and did not sleep, where the system tells it. */
  cpuShare: number | null;
  /** The application's line, where one is known. */
  line: { call: string | null } | null;
  /** The text of the line that took the time, which may be a package's. */
  culpritText: string;
  /** The package that the application called, and the one that the culprit is in. */
  called: string | null;
  culpritPackage: string | null;
  /** The iterations around the application's line that ran within this stall, innermost first. */
  iterations: Iteration[];
  /** How often the samples left the culprit's call and came back to it, which one long call never does. */
  returns: number;
  pattern: string | null;
  /** The samples behind `gcShare` and `frames`, those of earlier stalls with this cause included. */
  samples: number;
  gcShare: number;
  /** The share of the code's time under each function outside the application, by `owner:function` or by role. */
  frames: Record<string, number>;
  heap: Heap | null;
};

const GC = '(garbage collector)';
const MIN_FRAME_SHARE = 0.05;
const MAX_OUTER_STEPS = 4;
const ITERATING_CALL =
  /\.(forEach|map|flatMap|filter|reduce|reduceRight|some|every|find|findIndex|findLast|sort|toSorted)\(/g;

function namesOf(source: FunctionSource): string[] {
  if (isApplication(source)) return [];
  const owner = source.package ?? (source.nodeModule && `node:${source.nodeModule}`);
  return [
    ...(source.role === 'regexp' ? [] : [`${owner}:${source.frame.name}`]),
    ...(source.role ? [source.role] : []),
  ];
}

/** Counts the functions that ran beneath the application's line, in units of samples. */
export function frameCounts(all: readonly Located[], blamed: readonly Located[]): Counts {
  const byName = new Map<string, number>();
  const collected = (weightOf(all.filter(({ state }) => state === 'gc')) / (weightOf(all) || 1)) * all.length;
  byName.set(GC, collected);
  const perWeight = (all.length - collected) / (weightOf(blamed) || 1);
  for (const { sources, weight } of blamed) {
    const beneath = sources.slice(sources.findLastIndex(isApplication) + 1);
    const flowing = sources.filter(({ role }) => role === 'stream-flow');
    for (const name of new Set([...beneath, ...flowing].flatMap(namesOf)))
      byName.set(name, (byName.get(name) ?? 0) + weight * perWeight);
  }
  return { samples: all.length, byName };
}

export function sharesIn({ samples, byName }: Counts): Pick<Facts, 'samples' | 'gcShare' | 'frames'> {
  const collected = byName.get(GC) ?? 0;
  const rounded = (share: number) => Math.round(share * 100) / 100;
  const frames = [...byName]
    .map(([name, count]) => [name, rounded(count / (samples - collected || 1))] as const)
    .filter(([name, share]) => name !== GC && share >= MIN_FRAME_SHARE);
  return {
    samples: Math.round(samples),
    gcShare: rounded(collected / (samples || 1)),
    frames: Object.fromEntries(frames),
  };
}

const textOf = (step: LocatedFrame | undefined) => (step?.exact && step.source.text()?.lineText(step.line)) || '';

function iterationsAt(step: LocatedFrame, countsAwaiting: boolean): Iteration[] {
  const { source, line, exact } = step;
  if (!exact || !source.outline) return [];
  const { loops, awaitLines } = source.outline;
  const where = (at: number) => `${basename(source.file)}:${at}`;
  const calls = [...textOf(step).matchAll(ITERATING_CALL)].map(([, kind = '']) => ({ kind, where: where(line) }));
  const around = loops
    .filter((loop) => line >= loop.line && line <= loop.endLine)
    // Each turn of a loop that awaits is a callback of its own.
    .filter((loop) => countsAwaiting || !awaitLines.some((at) => at >= loop.line && at <= loop.endLine))
    .map((loop) => ({ kind: 'loop', where: where(loop.line) }));
  return [...around, ...calls].reverse();
}

function iterationsOf({ steps }: Blame, isChain: boolean): Iteration[] {
  const own = steps.filter(({ source }) => isApplication(source)).slice(-MAX_OUTER_STEPS);
  // A callback that is written on the line of its call shows that line's calls a second time.
  const seen = new Set<string>();
  return own.reverse().flatMap((step) => {
    const fresh = iterationsAt(step, isChain).filter(({ kind, where }) => !seen.has(kind + where));
    for (const { kind, where } of fresh) seen.add(kind + where);
    return fresh;
  });
}

function returnsTo({ samples }: Blame, code: readonly Located[]): number {
  const inside = new Set(samples);
  const entries = code.filter((sample, index) => inside.has(sample) && !inside.has(code[index - 1] as Located));
  return Math.max(0, entries.length - 1);
}

function patternOf(blame: Blame): string | null {
  const compiled = blame.samples.flatMap(({ sources }) => sources.at(-1) ?? []).find(({ role }) => role === 'regexp');
  const literal = /(?:^|[\s(,=!])\/((?![/*])(?:\\.|[^/\\])+)\/[a-z]*[.,)]/.exec(textOf(blame.steps.at(-1)));
  return compiled?.frame.name.slice(REGEXP_PREFIX.length) ?? literal?.[1] ?? null;
}

type CodeFacts = Pick<Facts, 'line' | 'culpritText' | 'culpritPackage' | 'iterations' | 'returns' | 'pattern'>;

/** What the source and the order of the samples say. */
export function codeFacts(blame: Blame | null, charge: Charge | null, code: Located[], isChain: boolean): CodeFacts {
  const culprit = blame?.steps.at(-1);
  return {
    line: charge && { call: charge.call },
    culpritText: textOf(culprit),
    culpritPackage: culprit?.source.package ?? null,
    iterations: blame && charge?.step ? iterationsOf(blame, isChain) : [],
    returns: blame ? returnsTo(blame, code) : 0,
    pattern: blame?.activity === 'regexp' ? patternOf(blame) : null,
  };
}
