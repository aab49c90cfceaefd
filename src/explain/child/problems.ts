// Words for each way in which a script can fail to reach its end.
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect, types } from 'node:util';
import type { Place } from '../../model/finding.ts';
import {
  captureStack,
  framesOf,
  internalModule,
  type Loop,
  siteOf,
  STARVING_JOBS,
  type TraceRecorder,
} from '../../sim/api/enumerate.ts';
import type { Problem } from '../protocol.ts';

/** Node puts the place and the source line of a syntax error at the head of its stack. */
export function syntaxProblem(error: unknown): Problem | undefined {
  if (!types.isNativeError(error) || error.name !== 'SyntaxError') return undefined;
  internalModule('internal/util').decorateErrorStack(error);
  const [, location = '', line] = /^(.+):(\d+)\n/.exec(error.stack ?? '') ?? [];
  const file = location.startsWith('file:') ? fileURLToPath(location) : location;
  if (!isAbsolute(file)) return undefined;
  const message = `Node cannot load the script: ${error.message.split('\n')[0]}. Fix that line first.`;
  return { code: 'LOOPSCOPE_SYNTAX', message, site: { file, line: Number(line), function: '' } };
}

/** What Node would print, without the frames that are not the user's. */
export function fatalErrorText(error: unknown): string {
  const isKept = (line: string) => !/^\s+at /.test(line) || framesOf({ stack: line.replace(/ \{$/, '') }).length > 0;
  if (!types.isNativeError(error)) return `Uncaught ${inspect(error)}\n`;
  return `${String(error.stack).split('\n').filter(isKept).join('\n')}\n`;
}

export function refusalProblem(error: Error): Problem {
  const { code = 'LOOPSCOPE_REFUSED' } = error as { code?: string };
  return { code, message: error.message, site: siteOf(captureStack()) };
}

export function escapeProblem(type: string): Problem {
  const message = `The script starts a ${type}, which is outside the model, so its order cannot be told. Take that call out.`;
  return { code: 'LOOPSCOPE_ESCAPE', message, site: siteOf(captureStack()) };
}

export function blockedProblem(loop: Loop): Problem {
  const handles = [...loop.handles.referenced];
  const names = [...new Set(handles.map(({ description }) => description))].slice(0, 5).join(', ');
  return {
    code: 'LOOPSCOPE_NEVER_ENDS',
    message: `The script never ends: ${names} keeps the loop alive, and nothing more will happen. Close it or unref() it.`,
    site: handles.map(({ site }) => siteOf({ frames: framesOf(site) })).find(Boolean),
  };
}

export function repeatingProblem(loop: Loop, site: Place | undefined, limit: string): Problem {
  const culprit = loop.running?.kind === 'script' ? 'its top level' : loop.running?.label;
  return {
    code: 'LOOPSCOPE_NEVER_ENDS',
    message: `The script seems never to end: after ${limit}, ${culprit} is still at it. Give it a way to stop.`,
    site,
  };
}

/** Called in the middle of whatever is running, so the stack is that of the stuck code. */
export function stuckProblem(loop: Loop, recorder: TraceRecorder | undefined, timeoutMs: number): Problem {
  const after = `after ${timeoutMs / 1000} s`;
  if (!loop.isDriving) {
    const { site } = blockedProblem(loop);
    const names = [...loop.handles.referenced].map(({ description }) => description).join(', ') || 'real work';
    const message = `The script was still waiting for ${names} ${after}. Close that, or raise --timeout.`;
    return { code: 'LOOPSCOPE_NEVER_ENDS', message, site };
  }
  if (recorder && recorder.jobsInDrain > STARVING_JOBS) return starvedProblem(recorder);
  return {
    code: 'LOOPSCOPE_ENDLESS_LOOP',
    message: `This code was still running ${after}, and no other callback can run until it returns. End the loop, or raise --timeout.`,
    site: siteOf(captureStack()) ?? recorder?.currentSite,
  };
}

export function starvedProblem(recorder: TraceRecorder): Problem {
  recorder.noteIfStarving();
  return {
    code: 'LOOPSCOPE_STARVED',
    message:
      'Ticks or microtasks keep queueing more of themselves, so the loop never gets to a timer or to I/O. ' +
      'Defer with setImmediate instead.',
    site: recorder.currentSite,
  };
}
