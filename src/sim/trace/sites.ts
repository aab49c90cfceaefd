import { basename, sep } from 'node:path';
import type { Site } from '../../model/trace.ts';
import { captureSite, framesOf } from '../run/site.ts';

/** The user's frames, innermost first. */
export interface Stack {
  readonly frames: readonly Site[];
  /** Nothing of Node's lies between the user's code and the call that is being traced. */
  readonly isDirect: boolean;
}

const NODE_FRAME = /[( ]node:(?!async_hooks|internal\/(?:async_hooks|promise_hooks|process\/task_queues))/;

export function captureStack(): Stack {
  const site = captureSite() as { stack: unknown };
  const nearest = String(site.stack)
    .split('\n')
    .find((line) => NODE_FRAME.test(line) || framesOf({ stack: line }).length > 0);
  return { frames: framesOf(site), isDirect: nearest !== undefined && !NODE_FRAME.test(nearest) };
}

/** The application's own line, or failing that a library's. */
export function siteOf({ frames }: Pick<Stack, 'frames'>): Site | undefined {
  return frames.find(({ file }) => !file.includes(`${sep}node_modules${sep}`)) ?? frames[0];
}

export const nameSite = ({ file, line }: Site): string => `${basename(file)}:${line}`;
