import { Inspector } from './inspector.ts';
import { realGlobal } from './real.ts';

/** `when` is an expression that picks some of the calls, and may use `arguments`. */
type WatchedCalls = { name: string; builtIn: object; when: string };

/**
 * Has `listener` called, on the same stack, whenever a built-in function is. No wrapper can do that for a reference
 * that was taken earlier, but the condition of a breakpoint can. The debugger stays on for good, and never pauses.
 */
export function watchCalls({ name, builtIn, when }: WatchedCalls, listener: () => void): void {
  const key = `loopscope.onCall.${name}`;
  Object.defineProperty(realGlobal, Symbol.for(key), { value: listener });
  const inspector = new Inspector();
  // It is evaluated in the function's own scope, where Node may have a `Symbol` of its own.
  const condition = `${when} && void globalThis[globalThis.Symbol.for('${key}')]()`;
  inspector.post('Debugger.enable');
  inspector.post('Debugger.setSkipAllPauses', { skip: true });
  inspector.post('Debugger.setBreakpointOnFunctionCall', { objectId: inspector.idOf(builtIn), condition });
}
