import { basename } from 'node:path';
import type { Place } from '../../model/finding.ts';
import { REGEXP_PREFIX } from '../../source/frames.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type Call, declaresFunction, namesImportedFrom } from '../../source/outline.ts';
import type { SourceText } from '../../source/text.ts';
import { framelessBuiltIn, regExpMethod } from './built-ins.ts';
import { groupsOf } from './diagnosis.ts';
import type { CauseHistory } from './history.ts';
import type { Sample } from './profile.ts';

/** Each one is a search of the whole file. */
const MAX_CALLS_TO_RULE_OUT = 12;
const MAX_LINES_TO_SEARCH = 2000;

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

const lastWordOf = (name: string) => /[\w$#]*$/.exec(name)?.[0];

/** Prefers the calls that hold the pattern, or a name that it is assigned to. */
function callsUsingPattern(calls: Call[], text: SourceText, pattern: string): Call[] {
  const literal = `/${pattern}/`;
  const at = text.text.indexOf(literal);
  const name = /([\w$]+)\s*[:=]\s*$/.exec(text.text.slice(Math.max(0, at - 100), Math.max(0, at)))?.[1];
  const matching = calls.filter(regExpMethod);
  const using = matching.filter(
    ({ line }) => text.line(line).includes(literal) || (name && text.wordsOn(line).includes(name)),
  );
  return using.length > 0 ? using : matching;
}

/** The calls in `source` that can lead to `callees[0]`. The rest of `callees` is what that went on to call. */
export function callsLeadingTo(source: FunctionSource, callees: readonly FunctionSource[]): Call[] {
  const [callee] = callees;
  const { outline } = source;
  const text = source.text();
  if (!callee || !outline || !text) return [];
  const { calls } = outline;
  if (callee.role === 'regexp') return callsUsingPattern(calls, text, callee.frame.name.slice(REGEXP_PREFIX.length));
  if (callees.some(({ role }) => role === 'source-map') && callee.ownership !== 'dependency')
    return readsOfStack(source, text);

  const named = calls.filter((call) => call.name === lastWordOf(callee.frame.name));
  if (callee.role === 'loader') {
    const loaded = callees.find(({ ownership }) => ownership === 'application' || ownership === 'dependency');
    const specifier = loaded && (loaded.package ?? basename(loaded.file).replace(/\.\w+$/, ''));
    return calls.filter((call) => call.name === 'require' && (!specifier || text.line(call.line).includes(specifier)));
  }
  const module = callee.nodeModule || callee.package;
  const imported = module && module !== source.package ? namesImportedFrom(text, module) : new Set<string>();
  const throughImport = (call: Call) => imported.has(call.path[0] as string) || call.path[0] === module;
  const byFrameName =
    callee.frame.name === 'syncBufferWrapper'
      ? calls.filter(({ name }) => /(?:zip|flate|flateRaw|ompress)Sync$/.test(name))
      : named;
  // `JSON.parse` has no frame, so it is never the `parse` that a profile shows.
  const plausible = byFrameName.filter((call) => !framelessBuiltIn(call) || call.name === 'structuredClone');
  const guesses = [
    plausible.filter(throughImport),
    plausible,
    calls.filter(throughImport),
    calls.length === 1 ? calls : [],
  ];
  const isNameless = callee.ownership === 'native' || (callee.frame.name === '' && !isInside(callee, source));
  return guesses.find((guess) => guess.length > 0) ?? (isNameless ? callsWithoutFrameName(calls, text) : []);
}

/** V8 formats a stack when it is first read, or on older versions when the error is made. Neither shows as a call. */
function readsOfStack({ line: first, outline }: FunctionSource, text: SourceText): Call[] {
  const lines = Array.from(
    { length: Math.min(MAX_LINES_TO_SEARCH, (outline?.lastLine ?? 0) - first + 1) },
    (_, at) => first + at,
  );
  const matching = (pattern: RegExp) => lines.filter((line) => pattern.test(text.lineText(line)));
  const [found = []] = [/\.stack\b/, /\bnew \w*Error\(|captureStackTrace\(/]
    .map(matching)
    .filter(({ length }) => length > 0);
  return found.map((line) => ({ line, path: ['error', 'stack'], name: 'stack' }));
}

/** What is left after the calls that would show under a name of their own. */
function callsWithoutFrameName(calls: Call[], text: SourceText): Call[] {
  if (calls.length > MAX_CALLS_TO_RULE_OUT) return [];
  return calls.filter(
    ({ name, path }) => path[0] !== 'console' && !(path.length === 1 && declaresFunction(text, name)),
  );
}

const isInside = (inner: FunctionSource, outer: FunctionSource) =>
  inner.file === outer.file && inner.line >= outer.line && inner.line <= (outer.outline?.lastLine ?? 0);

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
  const lines = callsLeadingTo(source, callees).map(({ line }) => line);
  // A callback written in place, as for `map`, is called from where it stands.
  if (lines.length === 0 && callee?.frame.name === '' && isInside(callee, source)) return choose(source, [callee.line]);
  const alsoSampled = sampledLines(source, own)
    .flat()
    .filter((line) => lines.includes(line));
  return choose(source, callee?.role === 'regexp' && alsoSampled.length > 0 ? alsoSampled : lines);
}
