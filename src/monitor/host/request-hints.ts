import type { IncomingMessage } from 'node:http';

export type TraceIds = { traceId: string; spanId: string };
export type RouteTemplate = string | (() => string | undefined);

/** What adapters tell the monitor. Each entry point is a bundle of its own, so they meet on a global. */
type Hints = {
  /** Set while requests are followed. */
  onRoute?: ((request: IncomingMessage, template: RouteTemplate) => void) | undefined;
  readTrace?: (() => TraceIds | undefined) | undefined;
};

const KEY = Symbol.for('loopscope.hints');
const holder = globalThis as { [KEY]?: Hints };

export function hints(): Hints {
  if (!holder[KEY]) Object.defineProperty(holder, KEY, { value: {} });
  return holder[KEY] as Hints;
}

/** Gives a request its route template, such as `/users/:id`. A function is called only if the request stalls. */
export function nameRoute(request: IncomingMessage, template: RouteTemplate): void {
  holder[KEY]?.onRoute?.(request, template);
}
