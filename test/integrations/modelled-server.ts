import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import TinyQueue from 'tinyqueue';
import { Gate } from '../../src/integrations/shedding/gate.ts';

const TURN_MS = 0.005;
const ACCEPT_MS = 0.05;
const READ_MS = 0.03;
const REJECT_MS = 0.03;

export function seededRandom(seed) {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  return () => uniformFloat64(generator);
}

/**
 * Poisson arrivals for each `[seconds, load, mix]` in turn, where a load of 1 is all that the server can do. A mix
 * lists kinds of request, `{ costMs, share, route, priority, waitMs }`, where `share` is the kind's part of the load.
 */
export function arrivals(stages, seed) {
  const random = seededRandom(seed);
  const requests = [];
  let start = 0;
  for (const [seconds, load, mix] of stages) {
    const end = start + seconds * 1000;
    for (const { share = 1 / mix.length, ...kind } of mix) {
      const gap = () => (-Math.log(1 - random()) * (kind.costMs + READ_MS + TURN_MS)) / (load * share);
      for (let dueMs = start + gap(); dueMs < end; dueMs += gap()) requests.push({ ...kind, dueMs });
    }
    start = end;
  }
  return requests;
}

/**
 * Runs the real gate on a model of libuv's loop, so that minutes of load take no time and a busy machine changes
 * nothing. As in libuv, a turn accepts one connection. A client opens another when all of its own are busy.
 * Returns the requests, each with its `status` and `ms`. `followUp` may return the request that an answer leads to.
 */
export function serve(
  plan,
  { bare, waitsOn = 'socket', backgroundMs, keepAlive = true, stall, followUp, limits } = {},
) {
  let now = 0;
  let idleMs = 0;
  let accepted = 0;
  let immediates = [];
  const byDue = (a, b) => a.dueMs - b.dueMs;
  const timers = new TinyQueue([], byDue);
  const replies = new TinyQueue([], byDue);
  const loop = {
    now: () => now,
    idleMs: () => idleMs,
    accepted: () => accepted,
    setTimeout: (run, ms) => timers.push({ dueMs: now + ms, run }),
    setImmediate(run) {
      const hold = (held) => () => Object.assign(immediate, { held });
      const immediate = { run, held: true, ref: hold(true), unref: hold(false) };
      immediates.push(immediate);
      return immediate;
    },
  };
  const gate = new Gate({ maxDelayMs: 50, maxWaitMs: 2000, ...limits }, loop);
  const requests = plan.map((request) => ({ ...request }));
  const unsent = new TinyQueue([...requests], byDue);
  const connecting = new TinyQueue([], byDue);
  let readable = [];
  let answered = 0;
  let freeConnections = 0;

  function spend(ms) {
    now += ms;
    while (unsent.peek()?.dueMs <= now) {
      (freeConnections > 0 ? readable : connecting).push(unsent.pop());
      freeConnections = Math.max(0, freeConnections - 1);
    }
  }
  function answer(request, status, ms) {
    spend(ms);
    Object.assign(request, { status, ms: now - request.dueMs });
    answered++;
    if (keepAlive) freeConnections++;
    const next = followUp?.(request, now);
    if (!next) return;
    requests.push(next);
    unsent.push(next);
  }
  function handle(request, onHeaders, onEnd) {
    const { costMs, waitMs, lastWaitMs } = request;
    const later = (ms, run) => (ms ? (waitsOn === 'timer' ? timers : replies).push({ dueMs: now + ms, run }) : run());
    later(waitMs, () => {
      spend(costMs);
      if (request.isCompressed) onHeaders?.();
      later(lastWaitMs, () => (answer(request, 200, 0), onEnd?.()));
    });
  }
  function background() {
    spend(backgroundMs);
    loop.setImmediate(background);
  }
  function poll() {
    if (readable.length + connecting.length === 0 && !immediates.some(({ held }) => held)) {
      const wakeAt = Math.min(...[unsent, timers, replies].map((queue) => queue.peek()?.dueMs ?? Infinity));
      if (wakeAt === Infinity) throw new Error('A request was left waiting for ever');
      const sleepMs = Math.max(0, wakeAt - now);
      idleMs += sleepMs;
      spend(sleepMs);
    }
    const ready = readable;
    readable = connecting.length > 0 ? [connecting.pop()] : [];
    accepted += readable.length;
    const polledAt = now;
    spend(readable.length * ACCEPT_MS);
    while (replies.peek()?.dueMs <= polledAt) replies.pop().run();
    for (const request of ready) {
      spend(READ_MS);
      if (bare || gate.enter()) handle(request);
      else {
        gate.wait({
          route: request.route ?? `/${request.costMs}`,
          priority: request.priority ?? 0,
          isAbandoned: () => false,
          start: (onHeaders, onEnd) => handle(request, onHeaders, onEnd),
          reject: () => answer(request, 503, REJECT_MS),
        });
      }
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
    while (timers.peek()?.dueMs <= now) timers.pop().run();
  }
  return requests;
}
