import { Inspector } from './inspector.ts';
import { realGlobal } from './real.ts';

const LISTENER = 'loopscope.onCall';

/**
 * Has `listener` called, on the same stack, whenever a built-in function is. No wrapper can do that for a reference
 * that was taken earlier, but the condition of a breakpoint can. The debugger stays on for good, and never pauses.
 */
export function watchCalls(builtIn: object, listener: () => void): void {
  Object.defineProperty(realGlobal, Symbol.for(LISTENER), { value: listener });
  const inspector = new Inspector();
  const condition = `void globalThis[Symbol.for('${LISTENER}')]()`;
  inspector.post('Debugger.enable');
  inspector.post('Debugger.setSkipAllPauses', { skip: true });
  inspector.post('Debugger.setBreakpointOnFunctionCall', { objectId: inspector.idOf(builtIn), condition });
}
