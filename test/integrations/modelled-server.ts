import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import TinyQueue from 'tinyqueue';
import { Gate } from '../../src/integrations/shedding/gate.ts';

const TURN_MS = 0.01;
const ACCEPT_MS = 0.05;
const READ_MS = 0.04;
const REJECT_MS = 0.04;

/** Poisson arrival times for each `[seconds, load]` in turn, where a load of 1 is all that the server can do. */
export function arrivals(stages, costMs, seed) {
  const random = xoroshiro128plus(seed);
  const times = [];
  let start = 0;
  for (const [seconds, load] of stages) {
    const end = start + seconds * 1000;
    const gap = () => (-Math.log(1 - uniformFloat64(random)) * (costMs + READ_MS + TURN_MS)) / load;
    for (let time = start + gap(); time < end; time += gap()) times.push(time);
    start = end;
  }
  return times;
}

/**
 * Runs the real gate on a model of libuv's loop, so that minutes of load take no time and a busy machine changes
 * nothing. As in libuv, a turn accepts one connection. A client opens another when all of its own are busy.
 */
export function serve(times, { costMs, waitMs = 0, waitsOn = 'socket', backgroundMs = 0, keepAlive = true, stall }) {
  let now = 0;
  let idleMs = 0;
  let accepted = 0;
  let immediates = [];
  const timers = new TinyQueue([], (a, b) => a.due - b.due);
  const replies = new TinyQueue([], (a, b) => a.due - b.due);
  const loop = {
    now: () => now,
    idleMs: () => idleMs,
    accepted: () => accepted,
    finished: () => answered,
    setTimeout: (run, ms) => timers.push({ due: now + ms, run }),
    clearImmediate: (immediate) => (immediates = immediates.filter((other) => other !== immediate)),
    setImmediate(run) {
      const immediate = { run, held: true, ref: () => (immediate.held = true), unref: () => (immediate.held = false) };
      immediates.push(immediate);
      return immediate;
    },
  };
  const gate = new Gate(50, loop);
  const requests = times.map((dueMs) => ({ dueMs }));
  const connecting = [];
  let readable = [];
  let sent = 0;
  let answered = 0;
  let freeConnections = 0;

  function spend(ms) {
    now += ms;
    for (; requests[sent]?.dueMs <= now; sent++) {
      (freeConnections > 0 ? readable : connecting).push(requests[sent]);
      freeConnections = Math.max(0, freeConnections - 1);
    }
  }
  function answer(request, status, ms) {
    spend(ms);
    Object.assign(request, { status, ms: now - request.dueMs });
    answered++;
    if (keepAlive) freeConnections++;
  }
  function handle(request) {
    const run = () => answer(request, 200, costMs);
    if (waitMs) (waitsOn === 'timer' ? timers : replies).push({ due: now + waitMs, run });
    else run();
  }
  function background() {
    spend(backgroundMs);
    loop.setImmediate(background);
  }
  function poll() {
    if (readable.length + connecting.length === 0 && !immediates.some(({ held }) => held)) {
      const wakeAt = Math.min(
        ...[requests[sent]?.dueMs, timers.peek()?.due, replies.peek()?.due].map((at) => at ?? Infinity),
      );
      if (wakeAt === Infinity && answered < requests.length) throw new Error('A request was left waiting for ever');
      const sleepMs = Math.max(0, wakeAt - now);
      idleMs += sleepMs;
      spend(sleepMs);
    }
    const ready = readable;
    readable = connecting.splice(0, 1);
    accepted += readable.length;
    const polledAt = now;
    spend(readable.length * ACCEPT_MS);
    while (replies.peek()?.due <= polledAt) replies.pop().run();
    for (const request of ready) {
      spend(READ_MS);
      if (gate.enter()) handle(request);
      else gate.wait((admitted) => (admitted ? handle(request) : answer(request, 503, REJECT_MS)));
    }
  }

  if (backgroundMs) loop.setImmediate(background);
  if (stall) loop.setTimeout(() => spend(stall.ms), stall.atMs);
  while (answered < requests.length) {
    spend(TURN_MS);
    poll();
    const batch = immediates;
    immediates = [];
    for (const { run } of batch) run();
    while (timers.peek()?.due <= now) timers.pop().run();
  }
  return requests;
}
