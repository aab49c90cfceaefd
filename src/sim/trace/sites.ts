import { sep } from 'node:path';
import type { Place } from '../../model/finding.ts';
import { captureSite, framesOf } from '../host/site.ts';

/** What was on the call stack when something was queued or printed. */
export interface TracedStack {
  /** The user's frames, innermost first. A caller that is suspended in an `await` is not among them. */
  readonly frames: readonly Place[];
  /** Whose code made the call. `engine` is V8 itself, as when it chains one promise to another. */
  readonly caller: 'user' | 'node' | 'loopscope' | 'engine';
  /** The built-in function through which it did so, such as `Promise.finally`. */
  readonly builtin: string | undefined;
  /** The function of Node's that the user's code called, such as `Server.listen`. */
  readonly api: string | undefined;
  /** The frames of Node's between that call and this one, as text. */
  readonly nodePath: string;
  /** Of the innermost of `frames`, from 1. */
  readonly column: number;
}

/** V8 lists the suspended callers of an async function last. Below a drain there is only the loop. */
const STACK_END = /^\s+at (?:async |(?:process\.)?(?:runMicrotasks|processTicksAndRejections|runNextTicks)\b)/;
/** The frames that only carry a call to our hooks: everything down to a hook's `init`, and these of Node's. */
const HOOK_FRAME = /^\s+at (?:\w+\.)?init \(/;
const HOOK_CARRIER = /[( ]node:(?:async_hooks|internal\/(?:async_hooks|promise_hooks|process\/task_queues))/;
const NODE_FRAME = /[( ]node:/;
const BUILTIN_FRAME = /^\s+at (?:(.*) \()?<anonymous>\)?$/;
const FUNCTION_NAME = /^\s+at (?:.* \[as |Object\.)?(.*?)\]? \(/;

const MAX_KNOWN = 2000;
/** A loop gives the same stack again and again, and reading one costs more than taking it. */
const known = new Map<string, TracedStack>();

/** The lines of a stack's text that stand for real frames. */
function realFrames(text: string): string[] {
  const lines = text.split('\n').filter((line) => /^\s+at /.test(line));
  const end = lines.findIndex((line) => STACK_END.test(line));
  return end < 0 ? lines : lines.slice(0, end);
}

/** V8 names a callback after the object that calls it, as in `Timeout._onTimeout`, which no reader wrote. */
const INFERRED_NAME =
  /.*<anonymous>$|^(?:Timeout|Immediate)\.(?:(?:callback|_onTimeout|_onImmediate)$)?|^Object\.| \[as .*/g;

const framesIn = (lines: string[]): Place[] =>
  framesOf({ stack: lines.join('\n') }).map((site) => ({
    ...site,
    function: site.function.replace(INFERRED_NAME, ''),
  }));

function parse(text: string): TracedStack {
  const all = realFrames(text);
  const isUsers = (line: string) => framesOf({ stack: line }).length > 0;
  const hook = all.findIndex((line) => HOOK_FRAME.test(line) && !isUsers(line));
  const lines = all.slice(hook + 1).filter((line) => !HOOK_CARRIER.test(line));
  // `then` on a subclass of Promise calls the subclass's constructor, which is not the caller.
  const constructors = lines.findIndex((line) => !/^\s+at new /.test(line));
  if (constructors > 0 && lines[constructors]!.endsWith('.then (<anonymous>)')) lines.splice(0, constructors);
  const nearest = lines.findIndex((line) => !BUILTIN_FRAME.test(line));
  const builtins = (nearest < 0 ? lines : lines.slice(0, nearest)).map((line) => BUILTIN_FRAME.exec(line)![1]);
  const innermost = lines.findIndex(isUsers);
  const nodeFrames = lines.slice(0, Math.max(0, innermost)).filter((line) => NODE_FRAME.test(line));
  const called = nodeFrames.at(-1);
  const callerOf = (line: string) => (NODE_FRAME.test(line) ? 'node' : isUsers(line) ? 'user' : 'loopscope');
  return {
    frames: framesIn(lines),
    caller: nearest < 0 ? 'engine' : callerOf(lines[nearest]!),
    builtin: builtins.findLast(Boolean),
    api: called && FUNCTION_NAME.exec(called)?.[1],
    nodePath: nodeFrames.join(),
    column: Number(/:(\d+)\)?$/.exec(lines[innermost] ?? '')?.[1] ?? 1),
  };
}

export function captureStack(): TracedStack {
  const text = String((captureSite() as { stack: unknown }).stack);
  let stack = known.get(text);
  if (stack) return stack;
  if (known.size >= MAX_KNOWN) known.clear();
  known.set(text, (stack = parse(text)));
  return stack;
}

/** The user's frames at the moment when an error was made. None for a thrown value that is no error. */
export function framesOfError(error: unknown): Place[] {
  try {
    return framesIn(realFrames(String((error as Error).stack)));
  } catch {
    return [];
  }
}

export const isDependency = ({ file }: Place): boolean => file.includes(`${sep}node_modules${sep}`);

/** The application's own line, or failing that a library's. */
export function siteOf({ frames }: Pick<TracedStack, 'frames'>): Place | undefined {
  return frames.find((frame) => !isDependency(frame)) ?? frames[0];
}
