import type { Queue } from '../../model/finding.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type Blame, blameFor } from './culprit.ts';
import { hasApplication, heaviestGroup, isApplication, isWritten, type Located, shareOf } from './samples.ts';

const QUEUEING_CALLS = { nextTick: /^nextTick$/, microtask: /^(?:then|finally|queueMicrotask)$/ };
/** The share of samples between two calls of one function that one long callback would never give. */
const BETWEEN_CALLS_SHARE = 0.1;
const ENDLESS_STEPS = 10_000;

/** The function that the queue kept calling. */
function queuedFunction(samples: readonly Located[]): { source: FunctionSource; samples: Located[] } | null {
  const outermost = ({ sources }: Located) => sources.find(isApplication) ?? sources.find(isWritten);
  const group = heaviestGroup(samples.filter(outermost), outermost);
  const source = group[0] && outermost(group[0]);
  return source ? { source, samples: group } : null;
}

function queueingLines({ outline }: FunctionSource, queue: Queue): number[] {
  if (!outline) return [];
  const calls = outline.calls.filter(({ name }) => QUEUEING_CALLS[queue].test(name)).map(({ line }) => line);
  if (calls.length > 0 || queue === 'nextTick') return calls;
  const inLoops = outline.awaitLines.filter((line) =>
    outline.loops.some((loop) => line >= loop.line && line <= loop.endLine),
  );
  return inLoops.length > 0 ? inLoops : outline.awaitLines;
}

/** Ordinary asynchronous code also drains dozens of microtasks. A chain has very many, or returns to one function. */
export function isChain(code: readonly Located[], steps = 0): boolean {
  const repeated = queuedFunction(code)?.samples ?? [];
  return steps >= ENDLESS_STEPS || (repeated.length >= 3 && shareOf(repeated, code) > 0.6);
}

/** For when callbacks are not counted: the queue, or another callback, runs in between, or the callback queues itself. */
export function looksLikeChain(samples: readonly Located[], queue: Queue): boolean {
  const isMachinery = ({ state, sources }: Located) => state === 'runtime' || sources.at(-1)?.role === 'task-queue';
  const { source, samples: own = [] } = queuedFunction(samples) ?? {};
  const lines = source ? queueingLines(source, queue) : [];
  const isOwn = new Set(own);
  const turns = samples.filter(({ state }) => state !== 'gc');
  const returns = turns.filter(
    (sample, index) => isOwn.has(sample) && sample !== own[0] && !isOwn.has(turns[index - 1]!),
  );
  const betweenCalls = Math.max(samples.filter(isMachinery).length, returns.length);
  if (betweenCalls >= Math.max(2, samples.length * BETWEEN_CALLS_SHARE) && lines.length > 0) return true;
  const text = source?.text();
  if (!source?.frame.name || !text) return false;
  return lines.some((line) => line > source.line && text.wordsOn(line).includes(source.frame.name));
}

/** A chain is the fault of the line that keeps it going, wherever its steps spend their time. */
export function blameForChain(samples: readonly Located[], queue: Queue): Blame | null {
  const queued = queuedFunction(samples);
  // A package's own chain is one piece of its work, like any other.
  if (!queued || !isApplication(queued.source)) return blameFor(samples);
  const blame = blameFor(queued.samples);
  if (!blame) return null;
  // The queue may call a wrapper, as in `.then(() => step())`, so look inwards too.
  const at = blame.steps.findIndex(({ source }) => isApplication(source) && queueingLines(source, queue).length > 0);
  const source = blame.steps[at]?.source;
  const line = source && queueingLines(source, queue).at(-1);
  if (!source || !line) return blame;
  const steps = [...blame.steps.slice(0, at), { source, line, exact: true, candidates: [line] }];
  return { ...blame, steps, callees: [], samples: queued.samples, note: undefined };
}

/** A stream that never runs dry is the doing of its source or its listener, however little of the time is theirs. */
export function blameForFlow(code: readonly Located[]): Blame | null {
  const flowAt = ({ sources }: Located) => sources.findLastIndex(({ role }) => role === 'stream-flow');
  const flowing = code.filter((sample) => flowAt(sample) >= 0);
  if (shareOf(flowing, code) <= 0.5) return null;
  const called = flowing.filter((sample) =>
    hasApplication({ ...sample, sources: sample.sources.slice(flowAt(sample)) }),
  );
  const blame = blameFor(called);
  return blame && shareOf(called, code) < 0.5 ? { ...blame, samples: flowing } : null;
}
