import type { IncomingMessage } from 'node:http';
import type { RouteTimes } from '../account/messages.ts';

export type TraceIds = { traceId: string; spanId: string; traceFlags: number };
export type RouteTemplate = string | (() => string | undefined);

/** What adapters tell the monitor. Each entry point is a bundle of its own, so they meet on a global. */
type Hints = {
  /** Set while a monitor runs. */
  onRoute?: ((request: IncomingMessage, template: RouteTemplate) => void) | undefined;
  onLabel?: (<T>(name: string, work: () => T) => T) | undefined;
  /** While this is set, a sample of requests is accounted for, and it hears what they add to each route's totals. */
  onRouteTimes?: ((times: RouteTimes[]) => void) | undefined;
  readTrace?: (() => TraceIds | undefined) | undefined;
  /** Called as a request that is accounted for ends, in the context that ended it, with the time that it was queued. */
  onQueuedTime?: ((ms: number) => void) | undefined;
};

const KEY = Symbol.for('loopscope.hints');
const holder = globalThis as { [KEY]?: Hints };

export function hints(): Hints {
  if (!holder[KEY]) Object.defineProperty(holder, KEY, { value: {} });
  return holder[KEY] as Hints;
}

/** Gives a request its route template, such as `/users/:id`. A function is called only when the name is needed. */
export function nameRoute(request: IncomingMessage, template: RouteTemplate): void {
  holder[KEY]?.onRoute?.(request, template);
}

/** Hints are read inside async hooks, where a throw would end the process. */
export function attempt<T>(read: (() => T) | undefined): T | undefined {
  try {
    return read?.();
  } catch {
    return undefined;
  }
}
