import { findSourceMap } from 'node:module';
import { basename, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Site } from '../../model/trace.ts';

const DEPTH = 40;
const OWN_FILE = import.meta.filename;

/** The user's frames, innermost first. */
export interface Stack {
  readonly frames: readonly Site[];
  /** Nothing of Node's lies between the user's code and the call that is being traced. */
  readonly isDirect: boolean;
}

function callSites(): NodeJS.CallSite[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = { stack: [] };
  Error.prepareStackTrace = (_, sites) => sites;
  Error.stackTraceLimit = DEPTH;
  Error.captureStackTrace(holder);
  const { stack } = holder;
  Error.prepareStackTrace = prepareStackTrace;
  Error.stackTraceLimit = stackTraceLimit;
  return stack;
}

const pathOf = (name: string) => (name.startsWith('file:') ? fileURLToPath(name) : name);

function toSite(call: NodeJS.CallSite, name: string): Site {
  const line = call.getLineNumber() ?? 0;
  const origin = findSourceMap(name)?.findOrigin(line, call.getColumnNumber() ?? 1);
  const place = origin && 'fileName' in origin ? origin : { fileName: name, lineNumber: line };
  return { file: pathOf(place.fileName), line: place.lineNumber, function: call.getFunctionName() ?? '' };
}

const PLUMBING = /^node:(?:async_hooks|internal\/(?:async_hooks|promise_hooks|process\/task_queues))$/;

export function captureStack(): Stack {
  const frames: Site[] = [];
  let isDirect = true;
  for (const call of callSites()) {
    const name = call.getFileName();
    if (!name || name === OWN_FILE || name.startsWith('data:') || call.isAsync()) continue;
    if (!name.startsWith('node:')) frames.push(toSite(call, name));
    else if (frames.length === 0 && !PLUMBING.test(name)) isDirect = false;
  }
  return { frames, isDirect: isDirect && frames.length > 0 };
}

/** The application's own line, or failing that a library's. */
export function siteOf({ frames }: Stack): Site | undefined {
  return frames.find(({ file }) => !file.includes(`${sep}node_modules${sep}`)) ?? frames[0];
}

export const nameSite = ({ file, line }: Site): string => `${basename(file)}:${line}`;
