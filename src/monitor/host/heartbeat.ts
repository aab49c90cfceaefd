import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { fromPerformanceTime, now, unfaked } from '../clock.ts';
import type { Stall } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { NODE_FLAGS } from './process-info.ts';

const setInterval = unfaked(timers.setInterval, 'setInterval');
const clearInterval = unfaked(timers.clearInterval, 'clearInterval');
const { nodeTiming } = performance;
const BUSY_BEAT_MS = 10;
/** Each beat wakes the process, which is most of what the monitor costs while that is idle. */
const IDLE_BEAT_MS = 25;
const BEATS_BEFORE_IDLE = 30;
const LOADER_START_UP_MS = 10_000;

export type Gap = Pick<Stall, 'from' | 'to' | 'ms' | 'beforeLoop' | 'entryLoading'>;

/** Node 20 loads an ES module entry inside the loop, and so does any Node with loader hooks, such as tsx's. */
function entryMayBeLoading(): boolean {
  if (process.listeners('exit').some(({ name }) => name === 'handleProcessExit')) return true;
  return (
    /--(?:import|loader|experimental-loader)\b/.test(NODE_FLAGS) &&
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
  #slowsWhenIdle = false;
  #quietBeats = 0;

  constructor(state: SharedState, onStall: (gap: Gap) => void, afterBeat: (at: number) => void) {
    this.#state = state;
    this.#onStall = onStall;
    this.#beat = guarded(() => {
      afterBeat(this.measure());
      if (this.#timer) this.#schedule();
    });
    const beforeLoop = nodeTiming.loopStart < 0;
    state.slots[SLOT.beforeLoop] = Number(beforeLoop);
    state.slots[SLOT.entryLoading] = state.slots[SLOT.startingUp] = Number(beforeLoop || entryMayBeLoading());
    this.skip();
  }

  setThreshold(thresholdMs: number, slowsWhenIdle: boolean): void {
    this.#state.slots[SLOT.thresholdMs] = thresholdMs;
    this.#slowsWhenIdle = slowsWhenIdle;
    this.#schedule();
  }

  #schedule(): void {
    const thresholdMs = this.#state.get(SLOT.thresholdMs);
    const isIdle = this.#slowsWhenIdle && this.#quietBeats >= BEATS_BEFORE_IDLE;
    const longestMs = isIdle ? Math.min(IDLE_BEAT_MS, thresholdMs / 2) : Math.min(BUSY_BEAT_MS, thresholdMs / 4);
    const beatMs = Math.max(1, Math.floor(longestMs));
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
    this.#quietBeats = idledMs > (to - from) * 0.4 ? this.#quietBeats + 1 : 0;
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
