import type { CallSite } from '../messages.ts';

const STACK_DEPTH = 32;

type Capture = (above: (...args: never[]) => unknown) => unknown;
let capture: Capture | undefined;

/** A context of our own has its own `Error`, so the host's stack settings are neither used nor touched. */
function createCapture(): Capture {
  const source = `
    Error.stackTraceLimit = ${STACK_DEPTH};
    Error.prepareStackTrace = (error, sites) => sites;
    ((Error) => (above) => {
      const holder = {};
      Error.captureStackTrace(holder, above);
      return holder.stack;
    })(Error);`;
  return process.getBuiltinModule('node:vm').runInNewContext(source, undefined, { contextName: 'loopscope' });
}

/** The frames that led to `above`, innermost first. They hold their receivers, so do not keep them. */
export function captureStack(above: (...args: never[]) => unknown): NodeJS.CallSite[] {
  capture ??= createCapture();
  const sites = capture(above);
  // V8 gives a string while it is already formatting another stack.
  return Array.isArray(sites) ? sites : [];
}

export function plainCallSite(site: NodeJS.CallSite): CallSite {
  const frame = {
    url: site.getFileName() ?? '',
    name: site.getFunctionName() ?? '',
    line: site.getEnclosingLineNumber() ?? 1,
    column: (site.getEnclosingColumnNumber() ?? 1) - 1,
  };
  return { frame, line: site.getLineNumber() ?? 0, column: (site.getColumnNumber() ?? 1) - 1 };
}
