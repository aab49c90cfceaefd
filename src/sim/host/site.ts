import { executionAsyncResource } from 'node:async_hooks';
import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Site } from '../../model/trace.ts';

/** Enough to reach the user's code from the bottom of Node's own `http` or streams. */
const FRAME_LIMIT = 40;
const FRAME = /^\s+at (?:async )?(?:(.*?) \()?(.+?):(\d+):\d+\)?$/;
const OWN_FOLDER = import.meta.dirname;

interface Captured {
  stack?: unknown;
  /** The site of the callback that was running. */
  readonly origin?: unknown;
}

/** Source maps are applied to the text of a stack, and under Jest only by the `Error` of the test's own realm. */
export function captureSite(ErrorClass: ErrorConstructor = Error, origin?: unknown): unknown {
  const captured: Captured = { origin };
  const limit = ErrorClass.stackTraceLimit;
  ErrorClass.stackTraceLimit = FRAME_LIMIT;
  ErrorClass.captureStackTrace(captured);
  ErrorClass.stackTraceLimit = limit;
  return captured;
}

/** The frames of a captured site that are neither Node's nor loopscope's, innermost first. */
export function framesOf(site: unknown): Site[] {
  if (!site) return [];
  const { stack } = site as Captured;
  return (typeof stack === 'string' ? stack.split('\n') : []).flatMap((text) => {
    const [, name = '', location = '', line] = FRAME.exec(text) ?? [];
    const file = location.startsWith('file://') ? fileURLToPath(location) : location;
    return isAbsolute(file) && !file.startsWith(OWN_FOLDER) ? [{ file, line: Number(line), function: name }] : [];
  });
}

/** `test/save.test.js:12`, or `write-file-atomic/index.js:88` for a dependency. */
function placeText({ file, line }: Site): string {
  const inPackage = /.*node_modules[\\/](.*)/.exec(file)?.[1];
  const nearby = relative(process.cwd(), file);
  return `${inPackage ?? (nearby.startsWith('..') ? file : nearby)}:${line}`;
}

/** Libraries that only pass a call on to Node. The line that matters is the one that called them. */
const GO_BETWEEN = /node_modules[\\/](graceful-fs|universalify)[\\/]/;

/** How far back to look for a line, from one callback to the one that scheduled it. */
const MAX_ORIGINS = 50;

const isDependency = ({ file }: Site): boolean => file.includes('node_modules');

/**
 * ` at FILE:LINE`, and for a dependency the application's line that led there. Node often goes on with a call from a
 * callback of its own, with none of the user's code on the stack, and then the line is that of the call.
 */
export function at(site: unknown): string {
  const frames: Site[] = [];
  for (let left = MAX_ORIGINS; site && left > 0 && frames.every(isDependency); left--) {
    frames.push(...framesOf(site));
    site = (site as Captured).origin;
  }
  const place = frames.find(({ file }) => !GO_BETWEEN.test(file));
  if (!place) return '';
  const caller = isDependency(place) && frames.find((frame) => !isDependency(frame));
  return ` at ${placeText(place)}${caller ? ` (from ${placeText(caller)})` : ''}`;
}

const tickSites = new WeakMap<object, unknown>();

/** The site of the operation or tick that is running. */
export function currentOrigin(): unknown {
  const resource = executionAsyncResource();
  return tickSites.get(resource) ?? (resource as { site?: unknown }).site;
}

/** Has `currentOrigin` see through this tick. */
export function noteTickSite(tick: object, site: unknown): void {
  if (site) tickSites.set(tick, site);
}
