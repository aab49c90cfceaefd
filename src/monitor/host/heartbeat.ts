import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { fromPerformanceTime, now, unfaked } from '../clock.ts';
import type { Stall } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';

const setInterval = unfaked(timers.setInterval, 'setInterval');
const clearInterval = unfaked(timers.clearInterval, 'clearInterval');
const { nodeTiming } = performance;
const LONGEST_BEAT_MS = 10;
const LOADER_START_UP_MS = 10_000;

export type Gap = Pick<Stall, 'from' | 'to' | 'ms' | 'beforeLoop' | 'entryLoading'>;

/** Node 20 loads an ES module entry inside the loop, and so does any Node with loader hooks, such as tsx's. */
function entryMayBeLoading(): boolean {
  if (process.listeners('exit').some(({ name }) => name === 'handleProcessExit')) return true;
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  return (
    /--(?:import|loader|experimental-loader)\b/.test(flags) &&
    performance.now() - nodeTiming.loopStart < LOADER_START_UP_MS
  );
}

/** A timer that never holds the loop open. When it comes late, the loop was stalled. */
export class Heartbeat {
  readonly #state: SharedState;
  readonly #onStall: (gap: Gap) => void;
  readonly #beat: () => void;
  #timer: NodeJS.Timeout | undefined;
  #idleMs = nodeTiming.idleTime;

  constructor(state: SharedState, onStall: (gap: Gap) => void, afterBeat: (at: number) => void) {
    this.#state = state;
    this.#onStall = onStall;
    this.#beat = guarded(() => afterBeat(this.measure()));
    const beforeLoop = nodeTiming.loopStart < 0;
    state.slots[SLOT.beforeLoop] = Number(beforeLoop);
    state.slots[SLOT.entryLoading] = state.slots[SLOT.startingUp] = Number(beforeLoop || entryMayBeLoading());
    this.skip();
  }

  setThreshold(thresholdMs: number): void {
    const beatMs = Math.max(1, Math.min(LONGEST_BEAT_MS, Math.floor(thresholdMs / 4)));
    this.#state.slots[SLOT.thresholdMs] = thresholdMs;
    if (this.#timer && beatMs === this.#state.get(SLOT.beatMs)) return;
    this.stop();
    this.#state.slots[SLOT.beatMs] = beatMs;
    this.#timer = setInterval(this.#beat, beatMs).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Starts the next gap now, leaving out what came before: it was the monitor's own work. */
  skip(): void {
    this.#idleMs = nodeTiming.idleTime;
    this.#state.addBeat(now(), Number.NaN, this.#idleMs);
  }

  /** Closes the gap since the last beat, and returns the time. */
  measure(): number {
    const state = this.#state;
    if (state.get(SLOT.beforeLoop) && nodeTiming.loopStart >= 0) {
      this.#closeGap(fromPerformanceTime(nodeTiming.loopStart), 0);
      state.slots[SLOT.beforeLoop] = 0;
      state.slots[SLOT.entryLoading] = state.slots[SLOT.startingUp] = Number(entryMayBeLoading());
    }
    const at = now();
    this.#closeGap(at, nodeTiming.idleTime);
    if (state.get(SLOT.entryLoading) && !entryMayBeLoading())
      state.slots[SLOT.entryLoading] = state.slots[SLOT.startingUp] = 0;
    return at;
  }

  #closeGap(to: number, idleMs: number): void {
    const state = this.#state;
    const from = state.get(SLOT.lastBeatAt);
    const lateMs = state.lateMs(to);
    const idledMs = idleMs - this.#idleMs;
    // The stall began when the loop last stopped waiting. A suspended process can be late and idle at once.
    const ms = Math.max(lateMs, to - from - idledMs);
    this.#idleMs = idleMs;
    state.addBeat(to, state.get(SLOT.startingUp) ? Number.NaN : lateMs, idleMs);
    if (idledMs > (to - from) * 0.8) state.slots[SLOT.startingUp] = 0;
    if (ms < state.get(SLOT.thresholdMs)) return;
    this.#onStall({
      from,
      to,
      ms,
      beforeLoop: state.get(SLOT.beforeLoop) === 1,
      entryLoading: state.get(SLOT.entryLoading) === 1,
    });
  }
}
