import type { FunctionSource } from '../../source/function-source.ts';
import { type Blame, stepsInto } from './culprit.ts';
import { heaviestGroup, isApplication, isWritten, type Located, shareOf, weightOf } from './samples.ts';

const MIN_SHARE = 0.25;
const MOST_SHARE = 0.55;
/** Fewer samples than this on one line, among others, could have fallen anywhere. */
const MIN_SAMPLES = 3;

export function isSpreadOut({ samples }: Blame, code: readonly Located[]): boolean {
  const share = shareOf(samples, code);
  return share < MIN_SHARE || (samples.length < MIN_SAMPLES && share <= 0.5);
}

/** Where no line stands out, as in a compiler, the innermost function that holds most of the time is the answer. */
export function blameForSpread(code: readonly Located[], busiest: Blame): Blame | null {
  const weights = new Map<FunctionSource, number>();
  for (const { sources, weight } of code) {
    for (const source of new Set(sources.filter(isWritten))) weights.set(source, (weights.get(source) ?? 0) + weight);
  }
  const mostWeight = code.length < MIN_SAMPLES ? weightOf(code) * 0.99 : weightOf(code) * MOST_SHARE;
  const innermost = ({ sources }: Located) => sources.findLast((source) => (weights.get(source) ?? 0) >= mostWeight);
  const [typical] = heaviestGroup(code.filter(innermost), innermost);
  const holder = typical && innermost(typical);
  if (!holder) return busiest.samples.length >= MIN_SAMPLES ? busiest : null;

  const holderAt = typical.sources.indexOf(holder);
  const samples = code.filter((sample) => sample.sources.includes(holder));
  const loading = samples.filter(({ sources }) => sources.slice(holderAt).some(({ role }) => role === 'loader'));
  return {
    activity: shareOf(loading, samples) > 0.5 ? 'module-loading' : 'javascript',
    native: null,
    steps: [...stepsInto(typical, holderAt), { source: holder, line: holder.line, exact: false, candidates: [] }],
    callees: [],
    samples,
    note: isApplication(holder)
      ? `No one line stands out: the time is spread over ${holder.name} and what it calls.`
      : undefined,
  };
}
