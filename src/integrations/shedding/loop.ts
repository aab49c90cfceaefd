import { subscribe } from 'node:diagnostics_channel';
import { performance } from 'node:perf_hooks';
import * as timers from 'node:timers';

/** What the gate needs from the event loop. Tests supply a modelled one. */
export type GateLoop = {
  now(): number;
  idleMs(): number;
  /** Connections accepted so far. */
  accepted(): number;
  setImmediate(callback: () => void): NodeJS.Immediate;
  setTimeout(callback: () => void, ms: number): unknown;
};

// Taken now, so that fake timers in an application's tests cannot strand a request.
const { setImmediate, setTimeout } = timers;
const { nodeTiming } = performance;

let loop: GateLoop | undefined;

export function realLoop(): GateLoop {
  if (loop) return loop;
  let accepted = 0;
  subscribe('net.server.socket', () => accepted++);
  loop = {
    // Fake clocks leave this one alone, so it agrees with the idle time.
    now: () => nodeTiming.duration,
    idleMs: () => nodeTiming.idleTime,
    accepted: () => accepted,
    setImmediate,
    setTimeout,
  };
  return loop;
}
