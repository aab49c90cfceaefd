import type { Queue } from '../../model/finding.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type Blame, blameFor, isWritten, type Located } from './culprit.ts';
import { largestGroup } from './diagnosis.ts';
import { placeAt } from './lines.ts';

const QUEUEING_CALLS = { nextTick: /^nextTick$/, microtask: /^(?:then|finally|queueMicrotask)$/ };
/** The share of samples between two calls of one function that one long callback would never give. */
const BETWEEN_CALLS_SHARE = 0.1;
const ENDLESS_STEPS = 10_000;

/** The function that the queue kept calling. */
function queuedFunction(samples: readonly Located[]): { source: FunctionSource; samples: Located[] } | null {
  const outermost = ({ sources }: Located) =>
    sources.find(({ ownership }) => ownership === 'application') ?? sources.find(isWritten);
  const group = largestGroup(samples.filter(outermost), outermost);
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
  const repeated = queuedFunction(code)?.samples.length ?? 0;
  return steps >= ENDLESS_STEPS || (repeated >= 3 && repeated > code.length * 0.6);
}

/** For when callbacks are not counted: the queue, or another callback, runs in between, or the callback queues itself. */
export function looksLikeChain(samples: readonly Located[], queue: Queue): boolean {
  const isMachinery = ({ state, sources }: Located) =>
    state === 'runtime' ||
    (state === 'code' && /task_queues|fixed_queue/.test(sources.at(-1)?.file ?? '')) ||
    sources.at(-1)?.name === 'runMicrotasks';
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
  const blame = blameFor(queued?.samples ?? samples);
  if (!queued || !blame) return blame;
  // The queue may call a wrapper, as in `.then(() => step())`, so look inwards too.
  const path = (blame.samples[0] as Located).sources.filter(isWritten);
  const source = path
    .slice(path.indexOf(queued.source))
    .find((candidate) => queueingLines(candidate, queue).length > 0);
  const line = source && queueingLines(source, queue).at(-1);
  if (!source || !line) return blame;
  const culprit = placeAt(source, { line });
  const caller = source.ownership === 'dependency' ? blame.caller : null;
  return {
    ...blame,
    culprit,
    caller,
    samples: queued.samples,
    sources: caller ? [source, ...blame.sources.slice(1)] : [source],
    note: undefined,
  };
}
