import type { FunctionSource } from '../../source/function-source.ts';
import { isLoader } from './built-ins.ts';
import { type Blame, isWritten, type Located, stackOf } from './culprit.ts';
import { largestGroup } from './diagnosis.ts';
import { callLine, placeAt } from './lines.ts';

const MIN_SHARE = 0.25;
/** Fewer samples than this on one line, among others, could have fallen anywhere. */
const MIN_SAMPLES = 3;

export function isSpreadOut({ samples }: Blame, code: readonly Located[]): boolean {
  const share = samples.length / code.length;
  return share < MIN_SHARE || (samples.length < MIN_SAMPLES && share <= 0.5);
}

/** Where no line stands out, as in a compiler, the innermost function that holds most of the time is the answer. */
export function blameForSpread(code: readonly Located[], busiest: Blame): Blame | null {
  const counts = new Map<FunctionSource, number>();
  for (const { sources } of code) {
    for (const source of new Set(sources.filter(isWritten))) counts.set(source, (counts.get(source) ?? 0) + 1);
  }
  const holdsMost = (source: FunctionSource) => (counts.get(source) ?? 0) >= Math.max(MIN_SAMPLES, code.length * 0.55);
  const innermost = ({ sources }: Located) => sources.findLast(holdsMost);
  const [typical] = largestGroup(code.filter(innermost), innermost);
  const holder = typical && innermost(typical);
  if (!holder) return busiest.samples.length >= MIN_SAMPLES ? busiest : null;

  const sources = typical.sources.slice(0, typical.sources.indexOf(holder) + 1);
  const callerAt = sources.findLastIndex(({ ownership }) => ownership === 'application');
  const lineIn = (index: number) => callLine(sources[index] as FunctionSource, sources.slice(index + 1));
  const caller = sources[callerAt] === holder ? undefined : sources[callerAt];
  const samples = code.filter((sample) => sample.sources.includes(holder));
  const loading = samples.filter((sample) => sample.sources.slice(sources.length).some(({ frame }) => isLoader(frame)));
  return {
    activity: loading.length * 2 > samples.length ? 'module-loading' : 'javascript',
    native: null,
    culprit: placeAt(holder, holder),
    caller: caller ? placeAt(caller, lineIn(callerAt)) : null,
    stack: stackOf(sources, lineIn, callerAt),
    samples,
    sources: caller ? [holder, caller] : [holder],
    note: `No one line stands out: the time is spread over ${holder.name} and what it calls.`,
  };
}
