import { isBuiltin } from 'node:module';
import type { Place } from '../../model/finding.ts';
import { packageOf } from '../../model/format.ts';
import { bindingBehind } from '../../source/bindings.ts';
import { callAt, isMinified } from '../../source/line-calls.ts';
import { type Frame, ownershipOf } from '../../source/frames.ts';
import { pathOf } from '../../source/source-map.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { SourceText } from '../../source/text.ts';
import type { CallSite, Stall } from '../messages.ts';

/** The application's line that asked for some work, and what it called to do so. */
export type Asker = {
  place: Place;
  /** As it is written, such as `Order.findAll`. */
  call: string | null;
  package: string | null;
  text: SourceText | null;
};

/** These hand control to a framework, and ask for none of what it goes on to do. */
export const handsOver = (call: string | null): boolean => /^(?:next|done)$|\.listen$/.test(call ?? '');

/** An `await` of a query builder has no frame of the package, so only the source names it. */
function packageBehind(call: string | null, text: SourceText | null): string | null {
  const module = call && text && bindingBehind(text, call.match(/[\w$#]+/g) ?? [])?.module;
  return module && !isBuiltin(module) ? module : null;
}

/** The frames of a stall's captured stacks, whose source maps `askerOf` needs. */
export const askingFrames = ({ followed }: Stall): Frame[] =>
  (followed ? [...followed.spans, followed.shortCallbacks] : []).flatMap(({ askedAt = [] }) =>
    askedAt.map(({ frame }) => frame),
  );

/** Reads a stack that was captured when the work was asked for, innermost first. */
export function askerOf(sites: readonly CallSite[], scripts: Scripts): Asker | null {
  let called: string | null = null;
  for (const { frame, line, column } of sites) {
    const ran = pathOf(frame.url);
    // An application's bundle holds packages too, which only its map tells apart.
    const original = ownershipOf(ran) === 'application' ? scripts.original(frame.url, line, column) : null;
    if (!original || ownershipOf(original.file) !== 'application') {
      called = packageOf(original?.file ?? ran);
      continue;
    }
    const text = original.text?.line(original.line) ?? '';
    const call = callAt(text, original.column);
    const place = { file: original.file, line: original.line, function: frame.name || '(anonymous)' };
    if (handsOver(call)) return null;
    return {
      place: isMinified(text) ? { ...place, column: original.column } : place,
      call,
      package: called ?? packageBehind(call, original.text),
      text: original.text,
    };
  }
  return null;
}
