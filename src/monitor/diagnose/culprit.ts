import type { Place } from '../../model/finding.ts';
import { isTopLevel } from '../../source/frames.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type BuiltIn, builtInAmong, nodeBuiltIn, regExpAmong, regExpMethod } from './built-ins.ts';
import { busiestCall, calleeAfter } from './busiest-call.ts';
import { callsLeadingTo } from './call-sites.ts';
import { groupsOf } from './diagnosis.ts';
import type { CauseHistory } from './history.ts';
import { callLine, choose, type Line, ownLine, placeAt, sampledLines } from './lines.ts';
import {
  applicationIndex,
  byWeight,
  hasApplication,
  heaviestGroup,
  isApplication,
  isWritten,
  type Located,
  shareOf,
} from './samples.ts';

export { locate } from './samples.ts';

const MAX_STACK_DEPTH = 32;
const INFERRED_CALL =
  'No sample fell inside the native call, so it was found in the source of the function that ran next to it.';

/** One function of a stack, with the line that it was on. */
export type LocatedFrame = Line & { source: FunctionSource };

export type Blame = BuiltIn & {
  /** The stack that stands for the stall, outermost first, up to the culprit's function. */
  steps: LocatedFrame[];
  /** What the culprit's function had called into: Node or native code. */
  callees: FunctionSource[];
  /** The samples that point at the culprit, or at the application's call that led to it. */
  samples: Located[];
  note: string | undefined;
};

const ownerIndex = ({ sources }: Located) => sources.findLastIndex(isWritten);

/** Samples by the application's function that they are under, or by the package where there is none. */
export function byFunction(samples: readonly Located[]): Located[][] {
  const owned = samples.filter((sample) => ownerIndex(sample) >= 0);
  return byWeight(
    owned,
    (sample) => sample.sources[applicationIndex(sample)] ?? sample.sources[ownerIndex(sample)]?.package,
  );
}

/** Packages that ran with none of the application on the stack are one piece of work, however many they are. */
function busiestWork(samples: readonly Located[]): Located[] | undefined {
  const inPackages = samples.filter((sample) => ownerIndex(sample) >= 0 && !hasApplication(sample));
  return shareOf(inPackages, samples) > 0.5 ? inPackages : byFunction(samples)[0];
}

/** A forced sample has no frame for a regular expression or a native function. Timed ones in the same function tell. */
function withHiddenCallees(samples: readonly Located[]): Located[] {
  const timed = groupsOf(
    samples.filter(({ forced }) => !forced),
    (sample) => sample.sources[ownerIndex(sample)],
  );
  const standIns = new Map<FunctionSource | undefined, Located>();
  for (const group of timed) {
    const inNative = group.filter(
      ({ sources }) =>
        sources.at(-1)?.ownership === 'native' && sources.at(-2) && isWritten(sources.at(-2) as FunctionSource),
    );
    const [first] = inNative;
    if (first && inNative.length * 2 > group.length) standIns.set(first.sources.at(-2), first);
  }
  return samples.map((sample) => {
    const standIn = sample.forced && standIns.get(sample.sources.at(-1));
    return standIn ? { ...sample, sources: standIn.sources, path: standIn.path } : sample;
  });
}

/**
 * Narrows from the outside in, so that time spread thinly over a package still adds up under the line that called it:
 * the application's function, its busiest call, the busiest function inside that, and that function's busiest call.
 */
export function blameFor(samples: readonly Located[], history?: CauseHistory): Blame | null {
  const underFunction = busiestWork(withHiddenCallees(samples));
  if (!underFunction) return null;
  const { statement: underCall, call: leading } = busiestCall(underFunction);
  const inPackage = heaviestGroup(leading, (sample) => sample.sources[ownerIndex(sample)]?.package);
  const inOwner = heaviestGroup(inPackage, (sample) => sample.sources[ownerIndex(sample)]);
  const chosen = heaviestGroup(inOwner, (sample) => calleeAfter(sample, ownerIndex(sample)));
  const typical = heaviestGroup(chosen, (sample) => sample.path)[0] as Located;
  const { sources } = typical;
  const [ownerAt, callerAt] = [ownerIndex(typical), applicationIndex(typical)];
  const owner = sources[ownerAt] as FunctionSource;
  const callees = sources.slice(ownerAt + 1);
  const ownSamples = (source?: FunctionSource) => underFunction.filter((sample) => sample.sources.at(-1) === source);
  const { line, builtIn } = workOf(owner, callees, chosen, ownSamples(owner), history);

  const steps = [...stepsInto(typical, ownerAt), { ...line, source: owner }];
  const isLoading = sources.slice(callerAt + 1).some(({ role }) => role === 'loader');
  // One built-in among much else in a package does not explain the stall.
  const explainsMost = shareOf(chosen, underCall) >= 0.5;
  const general: BuiltIn = { activity: isLoading ? 'module-loading' : 'javascript', native: null };
  const own = steps[callerAt];
  return {
    ...((explainsMost && (builtIn ?? sortCalling(owner, sources[ownerAt - 1]))) || general),
    steps,
    callees,
    samples: underCall,
    note: (own && doubtAbout(own)) ?? (typical.suspects && INFERRED_CALL),
  };
}

/** The functions that lead to the one at `index`. Finding a call's line reads the source, so it is done on first use. */
export function stepsInto({ sources, path }: Located, index: number): LocatedFrame[] {
  return sources.slice(0, index).map((source, at) => {
    let found: Line | undefined;
    const find = () => (found ??= callLine(source, sources.slice(at + 1), [], path.lines?.[at]));
    return {
      source,
      get line() {
        return find().line;
      },
      get exact() {
        return find().exact;
      },
      get candidates() {
        return find().candidates;
      },
    };
  });
}

function workOf(
  owner: FunctionSource,
  callees: FunctionSource[],
  samples: Located[],
  ownSamples: Located[],
  history: CauseHistory | undefined,
): { line: Line; builtIn: BuiltIn | null } {
  const [callee] = callees;
  const callsOn = ({ line, exact }: Line) =>
    exact ? (owner.outline?.calls.filter((call) => call.line === line) ?? []) : [];
  const { suspects } = heaviestGroup(samples, (sample) => sample.suspects !== undefined)[0] ?? {};
  if (suspects) {
    const line = choose(
      owner,
      suspects.map((call) => call.line),
    );
    const only = line.exact ? suspects.at(-1) : undefined;
    return { line, builtIn: (only && builtInAmong(suspects)) ?? { activity: 'native', native: only?.name ?? null } };
  }
  if (!callee) {
    const line = ownLine(owner, samples, history);
    // A pattern has a frame of its own only once V8 has compiled it.
    const hasLiteral = /[(,]\s*\/[^/*]/.test(owner.text()?.lineText(line.line) ?? '');
    const matching = callsOn(line).filter(
      (call) => regExpMethod(call) && (hasLiteral || !/^(?:split|replace)/.test(call.name)),
    );
    return { line, builtIn: builtInAmong(callsOn(line)) ?? (matching.length > 0 ? regExpAmong(matching) : null) };
  }
  const hasCallersLines =
    callee.frame.line <= 0 && callees.length === 1 && sampledLines(owner, samples)[0]?.length === 1;
  const known = samples[0]?.path.lines?.[samples[0].sources.lastIndexOf(owner)];
  const line = hasCallersLines ? ownLine(owner, samples, history) : callLine(owner, callees, ownSamples, known);
  if (callee.role === 'regexp') return { line, builtIn: regExpAmong(callsOn(line)) };
  const isWasm = callees.some(({ role }) => role === 'wasm');
  if (callee.ownership === 'native' && callee.frame.line > 0 && !isWasm) return { line, builtIn: null };
  if (callee.ownership === 'native') {
    const named: BuiltIn = {
      activity: 'native',
      native: isWasm ? 'WebAssembly' : callee.frame.name.replace(/^get stack$/, 'error.stack') || null,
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

export const placeOf = (step: LocatedFrame): Place => placeAt(step.source, step);

/** Innermost first. A deep stack keeps its inner end, and the frames from the application's function outwards. */
export function stackOf({ steps, callees }: Blame): Place[] {
  const inNode = callees.map((source, at): LocatedFrame => ({ ...callLine(source, callees.slice(at + 1)), source }));
  const all = [...steps, ...inNode].filter(({ source }) => source.ownership !== 'native').reverse();
  const callerDepth = all.findIndex(({ source }) => isApplication(source));
  return all
    .filter((_, depth) => depth < MAX_STACK_DEPTH / 2 || depth >= callerDepth)
    .slice(0, MAX_STACK_DEPTH)
    .map(placeOf);
}

function doubtAbout({ source, exact, candidates }: LocatedFrame): string | undefined {
  if (exact || (isTopLevel(source.frame) && source.package)) return undefined;
  if (!source.text())
    return `The source of ${source.name} could not be read, or is not what ran, so its line is where it starts in the code that ran.`;
  const choices =
    candidates.length > 1 && candidates.length <= 6 ? `: it is one of lines ${candidates.join(', ')}` : '';
  return `The samples show the function ${source.name} but not the line${choices}.`;
}
