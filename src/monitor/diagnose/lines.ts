import type { Place } from '../../model/finding.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { framelessBuiltIn } from './built-ins.ts';
import { callsLeadingTo, isInside } from './call-sites.ts';
import { groupsOf } from './diagnosis.ts';
import type { CauseHistory } from './history.ts';
import type { Sample } from './profile.ts';

/**
 * A profile gives lines only for a function's own time, and no columns. The line of a call, or a line within
 * minified code, has to be worked out from the source. Where that leaves a choice, `line` is the function's first.
 */
export type Line = { line: number; exact: boolean; candidates: number[] };

export function placeAt(source: FunctionSource, { line }: { line: number }): Place {
  const column = line === source.line && source.ownership === 'application' ? source.distinctColumn : undefined;
  return { file: source.file, line, function: source.name, ...(column !== undefined && { column }) };
}

export function choose(source: FunctionSource, lines: number[]): Line {
  const candidates = [...new Set(lines)].sort((a, b) => a - b);
  const isOneLiner = source.outline?.lastLine === source.line;
  const [only] = candidates;
  return candidates.length === 1 && only
    ? { line: only, exact: true, candidates }
    : { line: source.line, exact: isOneLiner, candidates };
}

/** The lines of `source` itself that the samples fell on, busiest first; each entry lists the lines that it may be. */
export function sampledLines(source: FunctionSource, samples: readonly Sample[], history?: CauseHistory): number[][] {
  const weights = new Map<string, number>();
  for (const group of groupsOf(samples, (sample) => sample.path)) {
    const { lineTicks } = (group[0] as Sample).path;
    const total = lineTicks.reduce((sum, { ticks }) => sum + ticks, 0);
    for (const { line, ticks } of lineTicks)
      weights.set(`${line}`, (weights.get(`${line}`) ?? 0) + (ticks / total) * group.length);
  }
  // Forced samples have no line, so a stall with no others takes its line from the function's earlier stalls.
  const timed = samples.filter(({ forced }) => !forced).length;
  const { frame } = source;
  const all = history?.add(`lines of ${frame.url}:${frame.line}:${frame.column}`, { samples: timed, byName: weights });
  const counts = all && weights.size === 0 ? all.byName : weights;
  // A tick in inlined code carries a line of the inlined function.
  const isOwn = (line: number) => line >= source.line && line <= (source.outline?.lastLine ?? Number.POSITIVE_INFINITY);
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .map(([line]) => source.linesOf(Number(line)).filter(isOwn))
    .filter((lines) => lines.length > 0);
}

/** Where a function spent its own time. */
export function ownLine(source: FunctionSource, samples: readonly Sample[], history?: CauseHistory): Line {
  const [sampled] = sampledLines(source, samples, history);
  if (sampled?.length === 1) return choose(source, sampled);
  const isPossible = ({ line }: { line: number }) => !sampled || sampled.includes(line);
  const calls = source.outline?.calls.filter((call) => isPossible(call) && framelessBuiltIn(call)) ?? [];
  const loops = source.outline?.loops.filter(isPossible) ?? [];
  const suspects = [...calls, ...loops].map(({ line }) => line);
  const enclosing = loops.find((loop) => suspects.every((line) => line >= loop.line && line <= loop.endLine));
  return choose(source, enclosing ? [enclosing.line] : suspects);
}

/**
 * The line in `source` that called `callees[0]`. `own` are samples of `source` itself, which can settle a tie.
 * `ranLine` is the line in the code that ran, where a stack trace gave it.
 */
export function callLine(
  source: FunctionSource,
  callees: readonly FunctionSource[],
  own: readonly Sample[] = [],
  ranLine?: number,
): Line {
  const traced = ranLine ? source.linesOf(ranLine) : [];
  if (traced.length === 1) return choose(source, traced);
  const [callee] = callees;
  const calls = callsLeadingTo(source, callees);
  const lines = calls.map(({ line }) => line);
  // A package's builder is called again in its own arguments, and all of those calls are one statement.
  const [first] = calls;
  if (first && callee?.package && lines.every((line) => line <= first.endLine)) return choose(source, [first.line]);
  // A callback written in place, as for `map`, is called from where it stands.
  if (lines.length === 0 && callee?.frame.name === '' && isInside(callee, source)) return choose(source, [callee.line]);
  const alsoSampled = sampledLines(source, own)
    .flat()
    .filter((line) => lines.includes(line));
  return choose(source, callee?.role === 'regexp' && alsoSampled.length > 0 ? alsoSampled : lines);
}
