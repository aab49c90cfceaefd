import { subscribe } from 'node:diagnostics_channel';
import { performance } from 'node:perf_hooks';
import * as timers from 'node:timers';

/** What the gate needs from the event loop. Tests supply a modelled one. */
export type Loop = {
  now(): number;
  idleMs(): number;
  /** Connections accepted so far. */
  accepted(): number;
  /** HTTP responses sent so far. */
  finished(): number;
  setImmediate(callback: () => void): NodeJS.Immediate;
  clearImmediate(immediate: NodeJS.Immediate | undefined): void;
  setTimeout(callback: () => void, ms: number): unknown;
};

// Taken now, so that fake timers in an application's tests cannot strand a request.
const { setImmediate, clearImmediate, setTimeout } = timers;
const { nodeTiming } = performance;

function countMessages(channel: string): () => number {
  let count = 0;
  subscribe(channel, () => count++);
  return () => count;
}

let loop: Loop | undefined;

export const realLoop = (): Loop =>
  (loop ??= {
    // Fake clocks leave this one alone, so it agrees with the idle time.
    now: () => nodeTiming.duration,
    idleMs: () => nodeTiming.idleTime,
    accepted: countMessages('net.server.socket'),
    finished: countMessages('http.server.response.finish'),
    setImmediate,
    clearImmediate,
    setTimeout,
  });
