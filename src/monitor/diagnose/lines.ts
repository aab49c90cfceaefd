import { basename } from 'node:path';
import type { Place } from '../../model/finding.ts';
import { packageOf } from '../../model/format.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type Call, declaresFunction, namesImportedFrom } from '../../source/outline.ts';
import type { SourceText } from '../../source/text.ts';
import { framelessBuiltIn, isLoader, isRegExp, nodeModuleOf, regExpMethod } from './built-ins.ts';
import { groupsOf } from './diagnosis.ts';
import type { Sample } from './profile.ts';

/** Each one is a search of the whole file. */
const MAX_CALLS_TO_RULE_OUT = 12;

/**
 * A profile gives lines only for a function's own time, and no columns. The line of a call, or a line within
 * minified code, has to be worked out from the source. Where that leaves a choice, `line` is the function's first.
 */
export type Line = { line: number; exact: boolean; candidates: number[] };

export const placeAt = (source: FunctionSource, { line }: { line: number }): Place => ({
  file: source.file,
  line,
  function: source.name,
});

function choose(source: FunctionSource, lines: number[]): Line {
  const candidates = [...new Set(lines)].sort((a, b) => a - b);
  const isOneLiner = source.outline?.lastLine === source.line;
  const [only] = candidates;
  return candidates.length === 1 && only
    ? { line: only, exact: true, candidates }
    : { line: source.line, exact: isOneLiner, candidates };
}

/** The lines of `source` itself that the samples fell on, busiest first; each entry lists the lines that it may be. */
export function sampledLines(source: FunctionSource, samples: readonly Sample[]): number[][] {
  const weights = new Map<number, number>();
  for (const group of groupsOf(samples, (sample) => sample.path)) {
    const { lineTicks } = (group[0] as Sample).path;
    const total = lineTicks.reduce((sum, { ticks }) => sum + ticks, 0);
    for (const { line, ticks } of lineTicks)
      weights.set(line, (weights.get(line) ?? 0) + (ticks / total) * group.length);
  }
  // A tick in inlined code carries a line of the inlined function.
  const isOwn = (line: number) => line >= source.line && line <= (source.outline?.lastLine ?? Number.POSITIVE_INFINITY);
  return [...weights]
    .sort((a, b) => b[1] - a[1])
    .map(([line]) => source.linesOf(line).filter(isOwn))
    .filter((lines) => lines.length > 0);
}

/** Where a function spent its own time. */
export function ownLine(source: FunctionSource, samples: readonly Sample[]): Line {
  const [sampled] = sampledLines(source, samples);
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
  if (isRegExp(callee.frame)) return callsUsingPattern(calls, text, callee.frame.name.slice('RegExp: '.length));

  const named = calls.filter((call) => call.name === lastWordOf(callee.frame.name));
  if (isLoader(callee.frame)) {
    const loaded = callees.find(({ ownership }) => ownership === 'application' || ownership === 'dependency');
    const specifier = loaded && (packageOf(loaded.file) ?? basename(loaded.file).replace(/\.\w+$/, ''));
    return calls.filter((call) => call.name === 'require' && (!specifier || text.line(call.line).includes(specifier)));
  }
  const module = callee.ownership === 'node' ? nodeModuleOf(callee.frame) : packageOf(callee.file);
  const imported = module && module !== packageOf(source.file) ? namesImportedFrom(text, module) : new Set<string>();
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

/** What is left after the calls that would show under a name of their own. */
function callsWithoutFrameName(calls: Call[], text: SourceText): Call[] {
  if (calls.length > MAX_CALLS_TO_RULE_OUT) return [];
  return calls.filter(
    ({ name, path }) => path[0] !== 'console' && !(path.length === 1 && declaresFunction(text, name)),
  );
}

const isInside = (inner: FunctionSource, outer: FunctionSource) =>
  inner.file === outer.file && inner.line >= outer.line && inner.line <= (outer.outline?.lastLine ?? 0);

/** The line in `source` that called `callees[0]`. `own` are samples of `source` itself, which can settle a tie. */
export function callLine(
  source: FunctionSource,
  callees: readonly FunctionSource[],
  own: readonly Sample[] = [],
): Line {
  const [callee] = callees;
  const lines = callsLeadingTo(source, callees).map(({ line }) => line);
  // A callback written in place, as for `map`, is called from where it stands.
  if (lines.length === 0 && callee?.frame.name === '' && isInside(callee, source)) return choose(source, [callee.line]);
  const alsoSampled = sampledLines(source, own)
    .flat()
    .filter((line) => lines.includes(line));
  return choose(source, callee && isRegExp(callee.frame) && alsoSampled.length > 0 ? alsoSampled : lines);
}
