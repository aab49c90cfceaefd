import type { Place } from '../../model/finding.ts';
import { type FunctionSource, isTopLevel } from '../../source/function-source.ts';
import type { Scripts } from '../../source/scripts.ts';
import { type BuiltIn, builtInAmong, isLoader, isRegExp, nodeBuiltIn, regExpAmong, regExpMethod } from './built-ins.ts';
import { groupsOf, largestGroup } from './diagnosis.ts';
import { callLine, callsLeadingTo, type Line, ownLine, placeAt, sampledLines } from './lines.ts';
import type { CallPath, Sample } from './profile.ts';

const MAX_STACK_DEPTH = 32;

/** A sample with its functions found, outermost first. */
export type Located = Sample & { sources: FunctionSource[] };

export type Blame = BuiltIn & {
  culprit: Place;
  caller: Place | null;
  stack: Place[];
  /** The samples that point at the culprit. */
  samples: Located[];
  /** For excerpts: the culprit's function, then the caller's. */
  sources: FunctionSource[];
  note: string | undefined;
};

export function locate(samples: readonly Sample[], scripts: Scripts): Located[] {
  const known = new Map<CallPath, FunctionSource[]>();
  return samples.map((sample) => {
    const sources = known.get(sample.path) ?? sample.path.frames.map((frame) => scripts.sourceOf(frame));
    known.set(sample.path, sources);
    return { ...sample, sources };
  });
}

export const isWritten = ({ ownership }: FunctionSource): boolean =>
  ownership === 'application' || ownership === 'dependency';
const ownerIndex = ({ sources }: Located) => sources.findLastIndex(isWritten);
const applicationIndex = ({ sources }: Located) =>
  sources.findLastIndex(({ ownership }) => ownership === 'application');

/** What a function was doing: its own work (undefined), or one call. Loading is told apart by what was loaded. */
function calleeAfter({ sources }: Located, index: number): unknown {
  const callee = sources[index + 1];
  if (!callee || !isLoader(callee.frame)) return callee;
  return sources.slice(index + 1).find(isWritten)?.file ?? callee;
}

/** Samples by the application's function that they are under, or by the dependency's where there is none. */
export function byFunction(samples: readonly Located[]): Located[][] {
  const owned = samples.filter((sample) => ownerIndex(sample) >= 0);
  return groupsOf(owned, (sample) => sample.sources[applicationIndex(sample)] ?? sample.sources[ownerIndex(sample)]);
}

/**
 * Narrows from the outside in, so that time spread thinly over a package still adds up under the line that called it:
 * the application's function, its busiest call, the busiest function inside that, and that function's busiest call.
 */
export function blameFor(samples: readonly Located[]): Blame | null {
  const [underFunction] = byFunction(samples);
  if (!underFunction) return null;
  const underCall = largestGroup(
    underFunction,
    (sample) => applicationIndex(sample) >= 0 && calleeAfter(sample, applicationIndex(sample)),
  );
  const inOwner = largestGroup(underCall, (sample) => sample.sources[ownerIndex(sample)]);
  const chosen = largestGroup(inOwner, (sample) => calleeAfter(sample, ownerIndex(sample)));
  const typical = largestGroup(chosen, (sample) => sample.path)[0] as Located;
  const { sources } = typical;
  const [ownerAt, callerAt] = [ownerIndex(typical), applicationIndex(typical)];
  const owner = sources[ownerAt] as FunctionSource;
  const ownSamples = underFunction.filter((sample) => sample.sources.at(-1) === owner);
  const { line, builtIn } = workOf(owner, sources.slice(ownerAt + 1), chosen, ownSamples);

  const lineIn = (index: number) =>
    index === ownerAt ? line : callLine(sources[index] as FunctionSource, sources.slice(index + 1));
  const callerSource = callerAt === ownerAt ? undefined : sources[callerAt];
  const callerLine = callerSource && lineIn(callerAt);
  const isLoading = sources.slice(callerAt + 1).some(({ frame }) => isLoader(frame));
  // One built-in among much else in a package does not explain the stall.
  const explainsMost = chosen.length * 2 >= underCall.length;
  const general: BuiltIn = { activity: isLoading ? 'module-loading' : 'javascript', native: null };
  return {
    ...((explainsMost && (builtIn ?? sortCalling(owner, sources[ownerAt - 1]))) || general),
    culprit: placeAt(owner, line),
    caller: callerSource && callerLine ? placeAt(callerSource, callerLine) : null,
    stack: stackOf(sources, lineIn, callerAt),
    samples: underCall,
    sources: callerSource ? [owner, callerSource] : [owner],
    note: callerSource && callerLine ? doubtAbout(callerSource, callerLine) : doubtAbout(owner, line),
  };
}

function workOf(
  owner: FunctionSource,
  callees: FunctionSource[],
  samples: Located[],
  ownSamples: Located[],
): { line: Line; builtIn: BuiltIn | null } {
  const [callee] = callees;
  const callsOn = ({ line, exact }: Line) =>
    exact ? (owner.outline?.calls.filter((call) => call.line === line) ?? []) : [];
  if (!callee) {
    const line = ownLine(owner, samples);
    // A pattern has a frame of its own only once V8 has compiled it.
    const hasLiteral = /[(,]\s*\/[^/*]/.test(owner.text()?.line(line.line) ?? '');
    const matching = callsOn(line).filter(
      (call) => regExpMethod(call) && (hasLiteral || !/^(?:split|replace)/.test(call.name)),
    );
    return { line, builtIn: builtInAmong(callsOn(line)) ?? (matching.length > 0 ? regExpAmong(matching) : null) };
  }
  const hasCallersLines =
    callee.frame.line <= 0 && callees.length === 1 && sampledLines(owner, samples)[0]?.length === 1;
  const line = hasCallersLines ? ownLine(owner, samples) : callLine(owner, callees, ownSamples);
  if (isRegExp(callee.frame)) return { line, builtIn: regExpAmong(callsOn(line)) };
  if (callee.ownership === 'native' && callee.frame.line > 0 && !/wasm/i.test(callee.frame.url + callee.frame.name))
    return { line, builtIn: null };
  if (callee.ownership === 'native') {
    const named: BuiltIn = {
      activity: 'native',
      native: callees.some(({ frame }) => /wasm/i.test(frame.url + frame.name))
        ? 'WebAssembly'
        : callee.frame.name || null,
    };
    return { line, builtIn: builtInAmong(callsOn(line)) ?? (callee.frame.name === 'now' ? null : named) };
  }
  const call = line.exact ? callsLeadingTo(owner, callees)[0] : undefined;
  return { line, builtIn: nodeBuiltIn(callee.frame, call) };
}

/** A comparator written inside a call to `sort` stands for the sort. */
function sortCalling(comparator: FunctionSource, parent: FunctionSource | undefined): BuiltIn | null {
  if (comparator.frame.name !== '' || parent?.file !== comparator.file) return null;
  const builtIn = builtInAmong(parent.outline?.calls.filter((call) => call.line === comparator.line) ?? []);
  return builtIn?.activity === 'sort' ? builtIn : null;
}

/** Innermost first. A deep stack keeps its inner end, and the frames from the application's function outwards. */
export function stackOf(sources: FunctionSource[], lineIn: (index: number) => Line, callerAt: number): Place[] {
  const half = MAX_STACK_DEPTH / 2;
  const indexes = sources.flatMap(({ ownership }, index) => (ownership === 'native' ? [] : index)).reverse();
  const kept = indexes
    .filter((index, depth) => depth < half || callerAt < 0 || index <= callerAt)
    .slice(0, MAX_STACK_DEPTH);
  return kept.map((index) => placeAt(sources[index] as FunctionSource, lineIn(index)));
}

function doubtAbout(source: FunctionSource, { exact, candidates }: Line): string | undefined {
  if (exact || (isTopLevel(source.frame) && source.ownership === 'dependency')) return undefined;
  if (!source.text())
    return `The source of ${source.name} could not be read, or is not what ran, so its line is where it starts in the code that ran.`;
  const choices =
    candidates.length > 1 && candidates.length <= 6 ? `: it is one of lines ${candidates.join(', ')}` : '';
  return `The samples show the function ${source.name} but not the line${choices}.`;
}
