import { executionAsyncResource } from 'node:async_hooks';
import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Place } from '../../model/finding.ts';
import { pathInPackage } from '../../model/format.ts';
import type { Loop } from '../loop/loop.ts';
import { nameOfRequest, type Request, RequestTracker } from './requests.ts';

/** Enough to reach the user's code from the bottom of Node's own `http` or streams. */
const FRAME_LIMIT = 40;
const FRAME = /^\s+at (async )?(?:(.*?) \()?(.+?):(\d+):(\d+)\)?$/;
const OWN_FOLDER = import.meta.dirname;

export interface Captured {
  stack?: unknown;
  /** The site of the callback that was running. */
  readonly origin?: unknown;
  /** The HTTP request that the code was serving, and its name at that moment. */
  request?: Request;
  requestName?: string;
  /** Counts the detailed sites of a run. */
  order?: number;
  /** It is where a tick was queued, so what has it as its origin runs before the next callback. */
  isOfTick?: boolean;
}

export interface CallerFrame extends Place {
  readonly column: number;
  /** It is suspended in an `await`, and did not make the call just now. */
  readonly isAwaiting: boolean;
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
export function parseFrames(site: unknown): CallerFrame[] {
  if (!site) return [];
  const { stack } = site as Captured;
  return (typeof stack === 'string' ? stack.split('\n') : []).flatMap((text) => {
    const [, awaiting, name = '', location = '', line, column] = FRAME.exec(text) ?? [];
    const file = location.startsWith('file://') ? fileURLToPath(location) : location;
    if (!isAbsolute(file) || file.startsWith(OWN_FOLDER)) return [];
    return [{ file, line: Number(line), function: name, column: Number(column), isAwaiting: awaiting !== undefined }];
  });
}

export const framesOf = (site: unknown): Place[] =>
  parseFrames(site).map((frame) => ({ file: frame.file, line: frame.line, function: frame.function }));

/** `test/save.test.js:12`, or `write-file-atomic/index.js:88` for a dependency. */
export function placeText({ file, line }: Place): string {
  const nearby = relative(process.cwd(), file);
  return `${pathInPackage(file) ?? (nearby.startsWith('..') ? file : nearby)}:${line}`;
}

/** Libraries that only pass a call on to Node. The line that matters is the one that called them. */
const GO_BETWEEN = /node_modules[\\/](graceful-fs|universalify)[\\/]/;

/** How far back to look for a line, from one callback to the one that scheduled it. */
const MAX_ORIGINS = 50;

export const isDependency = ({ file }: Place): boolean => file.includes('node_modules');

export const applicationFrameOf = (site: unknown): CallerFrame | undefined =>
  parseFrames(site).find((frame) => !isDependency(frame));

/** The site with the application's call on its stack: this one, or one from which only ticks led here. */
export function directSiteOf(site: Captured): Captured | undefined {
  for (let left = MAX_ORIGINS; left > 0; left--) {
    if (applicationFrameOf(site)) return site;
    site = site.origin as Captured;
    if (!site?.isOfTick) break;
  }
  return undefined;
}

/**
 * ` at FILE:LINE`, and for a dependency the application's line that led there. Node often goes on with a call from a
 * callback of its own, with none of the user's code on the stack, and then the line is that of the call.
 */
export function at(site: unknown): string {
  const frames: Place[] = [];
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

/** The site of the tick or operation that is running. A socket's callbacks run in the socket's own async context. */
export function currentOrigin(loop?: Loop): unknown {
  const resource = executionAsyncResource();
  return tickSites.get(resource) ?? (resource as { site?: unknown }).site ?? loop?.running?.site;
}

/** Gives a function that captures a site of this run with its origin and its request. */
export function detailedSites(loop: Loop, ErrorClass: ErrorConstructor): () => unknown {
  const inherited = () => {
    const origin = currentOrigin(loop) as Captured | undefined;
    // What one end of a connection hears was sent by the other end, for that end's request.
    const isFromPeer =
      origin === loop.running?.site && /(client|server's) socket|^connection to/.test(loop.running?.code ?? '');
    return isFromPeer ? undefined : origin?.request;
  };
  const requests = new RequestTracker(loop, inherited);
  let count = 0;
  return () => {
    const site = captureSite(ErrorClass, currentOrigin(loop)) as Captured;
    site.order = ++count;
    const request = requests.current(inherited);
    return request ? Object.assign(site, { request, requestName: nameOfRequest(request) }) : site;
  };
}

/** Has `currentOrigin` see through this tick. */
export function noteTickSite(tick: object, site: unknown): void {
  if (site) tickSites.set(tick, Object.assign(site, { isOfTick: true }));
}
