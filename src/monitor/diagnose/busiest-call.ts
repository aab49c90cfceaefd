import type { FunctionSource } from '../../source/function-source.ts';
import { groupsOf } from './diagnosis.ts';
import { callLine } from './lines.ts';
import { applicationIndex, byWeight, isWritten, type Located, weightOf } from './samples.ts';

/** Finding a call's line reads the source. */
const MAX_CALLS = 8;

/** What a function was doing: its own work (undefined), or one call. Loading is told apart by what was loaded. */
export function calleeAfter({ sources }: Located, index: number): unknown {
  const callee = sources[index + 1];
  if (callee?.role !== 'loader') return callee;
  return sources.slice(index + 1).find(isWritten)?.file ?? callee;
}

/** The lines from which the application can have made the call that these samples are under, if it is to a package. */
function describeCall(samples: Located[]) {
  const sample = samples[0] as Located;
  const at = applicationIndex(sample);
  const caller = sample.sources[at] as FunctionSource;
  const callees = sample.sources.slice(at + 1);
  const called = callees[0]?.package;
  const lines = called ? callLine(caller, callees, [], sample.path.lines?.[at]).candidates : [];
  return { samples, called, lines, written: caller.outline?.calls ?? [] };
}

/**
 * Of the samples under one function, those of its busiest statement, and of one call that stands for it. A statement
 * can call one package many times, as the builder of a schema or a query does, and must not lose to a single call.
 */
export function busiestCall(samples: readonly Located[]): { statement: Located[]; call: Located[] } {
  const groups = byWeight(samples, (each) => applicationIndex(each) >= 0 && calleeAfter(each, applicationIndex(each)));
  const [heaviest = []] = groups;
  if (groups.length < 2) return { statement: heaviest, call: heaviest };
  const calls = groups.slice(0, MAX_CALLS).map(describeCall);
  const knownLines = calls.flatMap(({ lines }) => (lines.length === 1 ? lines : []));
  const statements = groupsOf(calls, (call) => {
    const { lines, written, called } = call;
    const isTaken = (line: number) =>
      lines.length > 1 && knownLines.includes(line) && written.filter((each) => each.line === line).length === 1;
    const startOf = (line: number) => written.find((each) => each.line <= line && line <= each.endLine)?.line;
    const starts = new Set(lines.filter((line) => !isTaken(line)).map(startOf));
    return starts.size === 1 ? `${called} ${[...starts].join()}` : call;
  }).map((group) => ({
    statement: group.flatMap((call) => call.samples).sort((a, b) => a.at - b.at),
    call: (group.find(({ lines }) => lines.length === 1) ?? group[0])?.samples ?? [],
  }));
  return statements.reduce((best, next) => (weightOf(next.statement) > weightOf(best.statement) ? next : best));
}
