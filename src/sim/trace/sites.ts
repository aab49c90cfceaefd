import { basename, sep } from 'node:path';
import type { Site } from '../../model/trace.ts';
import { captureSite, framesOf } from '../host/site.ts';

/** The user's frames, innermost first. */
export interface Stack {
  readonly frames: readonly Site[];
  /** Nothing of Node's lies between the user's code and the call that is being traced. */
  readonly isDirect: boolean;
}

const NODE_FRAME = /[( ]node:(?!async_hooks|internal\/(?:async_hooks|promise_hooks|process\/task_queues))/;

const MAX_KNOWN = 2000;
/** A loop gives the same stack again and again, and reading one costs more than taking it. */
const known = new Map<string, Stack>();

export function captureStack(): Stack {
  const text = String((captureSite() as { stack: unknown }).stack);
  let stack = known.get(text);
  if (stack) return stack;
  const nearest = text.split('\n').find((line) => NODE_FRAME.test(line) || framesOf({ stack: line }).length > 0);
  stack = { frames: framesOf({ stack: text }), isDirect: nearest !== undefined && !NODE_FRAME.test(nearest) };
  if (known.size >= MAX_KNOWN) known.clear();
  known.set(text, stack);
  return stack;
}

/** The application's own line, or failing that a library's. */
export function siteOf({ frames }: Pick<Stack, 'frames'>): Site | undefined {
  return frames.find(({ file }) => !file.includes(`${sep}node_modules${sep}`)) ?? frames[0];
}

export const nameSite = ({ file, line }: Site): string => `${basename(file)}:${line}`;
