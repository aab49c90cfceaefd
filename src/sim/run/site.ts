import { isAbsolute, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Site } from '../../model/trace.ts';

/** Enough to reach the user's code from the bottom of Node's own `http` or streams. */
const FRAME_LIMIT = 40;
const FRAME = /^\s+at (?:async )?(?:(.*?) \()?(.+?):(\d+):\d+\)?$/;
const OWN_FOLDER = import.meta.dirname;

interface Captured {
  stack?: unknown;
}

/** Source maps are applied to the text of a stack, and under Jest only by the `Error` of the test's own realm. */
export function captureSite(ErrorClass: ErrorConstructor = Error): unknown {
  const captured: Captured = {};
  const limit = ErrorClass.stackTraceLimit;
  ErrorClass.stackTraceLimit = FRAME_LIMIT;
  ErrorClass.captureStackTrace(captured);
  ErrorClass.stackTraceLimit = limit;
  return captured;
}

/** The frames of a captured site or an error that are neither Node's nor loopscope's, innermost first. */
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
export function placeText({ file, line }: Site): string {
  const inPackage = /.*node_modules[\\/](.*)/.exec(file)?.[1];
  const nearby = relative(process.cwd(), file);
  return `${inPackage ?? (nearby.startsWith('..') ? file : nearby)}:${line}`;
}

/** Libraries that only pass a call on to Node. The line that matters is the one that called them. */
const GO_BETWEEN = /node_modules[\\/](graceful-fs|universalify)[\\/]/;

/** ` at FILE:LINE`, or nothing if the line is unknown. */
export function at(site: unknown): string {
  const frames = framesOf(site);
  const place = frames.find(({ file }) => !GO_BETWEEN.test(file)) ?? frames[0];
  return place ? ` at ${placeText(place)}` : '';
}
