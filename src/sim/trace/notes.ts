import type { Note } from '../../model/trace.ts';
import { formatMs } from './reasons.ts';

const MAX_NOTES = 200;
const MAX_SLOW_CALLBACKS = 50;

type SlowCallback = { name: string; fromMs: number; toMs: number };

/** Things worth pointing out in a run. Each is given the step that it belongs to, and the names of its callbacks. */
export class Notes {
  readonly list: Note[] = [];
  /** The recent callbacks that took time, to blame for a late timer. */
  #slow: SlowCallback[] = [];

  callbackRan(callback: SlowCallback): void {
    if (callback.toMs - callback.fromMs >= 0.5) this.#slow = [...this.#slow.slice(-MAX_SLOW_CALLBACKS), callback];
  }

  timerRuns(step: number, timer: string, dueMs: number, nowMs: number): void {
    const delay = ({ fromMs, toMs }: SlowCallback) => toMs - Math.max(fromMs, dueMs);
    const [worst] = this.#slow.toSorted((a, b) => delay(b) - delay(a));
    if (nowMs - dueMs < 2 || !worst || delay(worst) < 0.5) return;
    const cause = `${worst.name} held the loop from ${formatMs(worst.fromMs)} to ${formatMs(worst.toMs)}`;
    this.#add({ kind: 'late-timer', step, text: `${timer} ran ${formatMs(nowMs - dueMs)} late: ${cause}.` });
  }

  /** `threads` is absent for a name lookup. */
  poolWait(step: number, job: string, waitedMs: number, threads: number | undefined): void {
    const wait = waitedMs >= 1 ? `waited ${formatMs(waitedMs)}` : 'had to wait';
    const why = threads === undefined ? 'lookups may use only half of them' : `all ${threads} were busy`;
    this.#add({ kind: 'pool-wait', step, text: `${job} ${wait} for a pool thread: ${why}.` });
  }

  starvation(step: number, count: number, last: string, starved: string): void {
    const text = `${count.toLocaleString('en')} ticks and microtasks ran in a row, the last listed being ${last}, while ${starved} waited. Defer with setImmediate to let the loop turn.`;
    this.#add({ kind: 'starvation', step, text });
  }

  unsettled(step: number, name: string, site: number | undefined, isTopLevel: boolean): void {
    const result = isTopLevel ? 'Node exits with code 13' : 'Node exits without running the rest of that function';
    const text = `The ${name} never resumes. Nothing is left that could settle its promise, so ${result}.`;
    // It comes last in a run, and may be the reason for its exit code, so it is kept past the limit.
    this.list.push({ kind: 'unsettled', step, text, site });
  }

  #add(note: Note): void {
    if (this.list.length < MAX_NOTES) this.list.push(note);
  }
}
