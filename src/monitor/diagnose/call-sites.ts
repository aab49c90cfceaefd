// A profile says which function was called, but not from which line. This finds the calls that it can have been.
import { parse } from 'node:path';
import { bindingBehind } from '../../source/bindings.ts';
import { REGEXP_PREFIX } from '../../source/frames.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type WrittenCall, declaresFunction } from '../../source/outline.ts';
import type { SourceText } from '../../source/text.ts';
import { framelessBuiltIn, LOGGERS, regExpMethod } from './built-ins.ts';

/** Each one is a search of the whole file. */
const MAX_CALLS_TO_RULE_OUT = 40;
const MAX_LINES_TO_SEARCH = 2000;
const MAX_WRAPPER_FRAMES = 2;
const NO_OWN_NAME = /^$|exports$|<computed>$|^default$/;
const LOG_LEVEL = /^(?:log|trace|debug|verbose|info|warn|error|fatal)$/;
const STANDARD_GLOBAL =
  /^(?:console|process|JSON|Math|Object|Array|Date|Promise|Number|String|Boolean|BigInt|Buffer|Map|Set|Error|performance|set(?:Timeout|Interval|Immediate)|clear(?:Timeout|Interval)|parse(?:Int|Float))$/;
const STANDARD_PROTOTYPES = [Array, String, Number, Map, Set, Promise, Date].map(
  ({ prototype }) => prototype as object,
);

const lastWordOf = (name: string) => /[\w$#]*$/.exec(name)?.[0];
/** Packages wrap a method under nearly its own name: `_parse`, `wrappedParse`. */
const resembles = (frameName: string, { name }: WrittenCall) =>
  name.length > 3 && frameName.toLowerCase().includes(name.toLowerCase());

export const isInside = (inner: FunctionSource, outer: FunctionSource): boolean =>
  inner.file === outer.file && inner.line >= outer.line && inner.line <= (outer.outline?.lastLine ?? 0);

/** Prefers the calls that hold the pattern, or a name that it is assigned to. */
function callsUsingPattern(calls: WrittenCall[], text: SourceText, pattern: string): WrittenCall[] {
  const literal = `/${pattern}/`;
  const at = text.text.indexOf(literal);
  const name = /([\w$]+)\s*[:=]\s*$/.exec(text.text.slice(Math.max(0, at - 100), Math.max(0, at)))?.[1];
  const matching = calls.filter(regExpMethod);
  const using = matching.filter(
    ({ line }) => text.line(line).includes(literal) || (name && text.wordsOn(line).includes(name)),
  );
  return using.length > 0 ? using : matching;
}

/** V8 formats a stack when it is first read, or on older versions when the error is made. Neither shows as a call. */
function readsOfStack({ line: first, outline }: FunctionSource, text: SourceText): WrittenCall[] {
  const length = Math.min(MAX_LINES_TO_SEARCH, (outline?.lastLine ?? 0) - first + 1);
  const lines = Array.from({ length }, (_, at) => first + at);
  const matching = (pattern: RegExp) => lines.filter((line) => pattern.test(text.lineText(line)));
  const found = [/\.stack\b/, /\bnew \w*Error\(|captureStackTrace\(/].map(matching).find((each) => each.length > 0);
  return (found ?? []).map((line) => ({ line, endLine: line, path: ['error', 'stack'], name: 'stack' }));
}

function requiresOf(calls: WrittenCall[], text: SourceText, callees: readonly FunctionSource[]): WrittenCall[] {
  const loaded = callees.find(({ ownership }) => ownership === 'application' || ownership === 'dependency');
  const specifier = loaded && (loaded.package ?? parse(loaded.file).name);
  return calls.filter((call) => call.name === 'require' && (!specifier || text.line(call.line).includes(specifier)));
}

/** What is left after the calls that would show under a name of their own. */
function callsWithoutFrameName(calls: WrittenCall[], text: SourceText): WrittenCall[] {
  if (calls.length > MAX_CALLS_TO_RULE_OUT) return [];
  return calls.filter(
    ({ name, path }) => path[0] !== 'console' && !(path.length === 1 && declaresFunction(text, name)),
  );
}

/** A package may export its functions inside another's wrappers, such as those that check or memoize arguments. */
function callsThroughWrapper(
  calls: WrittenCall[],
  text: SourceText,
  callees: readonly FunctionSource[],
): WrittenCall[] {
  const wrapped = callees.slice(1, MAX_WRAPPER_FRAMES + 1).find((each) => each.package !== callees[0]?.package);
  if (!wrapped?.package) return [];
  const imported = calls.filter(({ path }) => bindingBehind(text, path)?.module === wrapped.package);
  const names = [lastWordOf(wrapped.frame.name), parse(wrapped.file).name];
  const named = imported.filter(({ name }) => names.includes(name));
  return named.length > 0 ? named : imported;
}

const isStandard = ({ name, path }: WrittenCall) =>
  STANDARD_GLOBAL.test(path[0] ?? '') ||
  (path.length > 1 && STANDARD_PROTOTYPES.some((prototype) => name in prototype));

/** The calls in `source` that can lead to `callees[0]`. The rest of `callees` is what that went on to call. */
export function callsLeadingTo(source: FunctionSource, callees: readonly FunctionSource[]): WrittenCall[] {
  const [callee] = callees;
  const calls = source.outline?.calls;
  const text = source.text();
  if (!callee || !calls || !text) return [];
  const { frame } = callee;
  if (callee.role === 'regexp') return callsUsingPattern(calls, text, frame.name.slice(REGEXP_PREFIX.length));
  if (callee.role === 'loader') return requiresOf(calls, text, callees);
  if (!callee.package && callees.some(({ role }) => role === 'source-map')) {
    const reads = readsOfStack(source, text);
    if (reads.length > 0) return reads;
  }

  const module = callee.package === source.package ? callee.nodeModule : callee.nodeModule || callee.package;
  const throughImport = ({ path }: WrittenCall) =>
    Boolean(module) && (bindingBehind(text, path)?.module === module || path[0] === module);
  const isNamed = ({ name }: WrittenCall) =>
    frame.name === 'syncBufferWrapper'
      ? /(?:zip|flate|flateRaw|ompress)Sync$/.test(name)
      : name === lastWordOf(frame.name);
  // `JSON.parse` has no frame, so it is never the `parse` that a profile shows.
  const named = calls.filter((call) => isNamed(call) && (!framelessBuiltIn(call) || call.name === 'structuredClone'));
  const entersPackage = callee.package !== null && callee.package !== source.package;
  const unusual = entersPackage ? calls.filter((call) => !isStandard(call)) : [];
  const isNameless = callee.ownership === 'native' || (frame.name === '' && !isInside(callee, source));
  const guesses = [
    () => named.filter(throughImport),
    () => named,
    () => unusual.filter((call) => resembles(frame.name, call)),
    () => (LOGGERS.has(callee.package ?? '') ? unusual.filter(({ name }) => LOG_LEVEL.test(name)) : []),
    // A function that has no name of its own is, as a rule, an export and not an object's method.
    () =>
      NO_OWN_NAME.test(frame.name)
        ? unusual.filter((call) => throughImport(call) && !bindingBehind(text, call.path)?.isMade)
        : [],
    () => (entersPackage ? unusual : calls).filter(throughImport),
    () => calls.filter(throughImport),
    () => callsThroughWrapper(unusual, text, callees),
    () => (calls.length === 1 ? calls : []),
    () => callsWithoutFrameName(unusual, text).filter(({ path }) => !bindingBehind(text, path)),
    () => (isNameless ? callsWithoutFrameName(calls, text) : []),
  ];
  for (const guess of guesses) {
    const found = guess();
    if (found.length > 0) return found;
  }
  return [];
}
