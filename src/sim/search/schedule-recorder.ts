import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { type Alternative, type Choice, mix, type Schedule, type Scheduler } from '../loop/scheduler.ts';
import { Checksums, hashCode } from './checksums.ts';

/** A point of a run, in the two namings of a `Schedule` that survive changes to what comes before it. */
export interface Point {
  readonly key: number;
  readonly name: number;
}

/** A deviation as it happened. */
export interface RecordedDeviation extends Point {
  count: number;
  readonly choice: Choice;
  /** What would ordinarily have happened. */
  readonly usual: Alternative;
  /** What was chosen in its place, the last time. */
  instead: Alternative;
  /** The first callback after that choice. */
  next: Operation | undefined;
  /** The callback that was running, or ran last. */
  readonly during: Operation | undefined;
  /** Where the program was when the choice was made. */
  readonly site: unknown;
}

export type LooseSchedule = Schedule & { readonly by: keyof Point };

export const scheduleOf = (points: readonly (Point & { count: number })[], by: keyof Point): LooseSchedule => ({
  by,
  deviations: points.map((each) => ({ point: each[by], count: each.count })),
});

export interface Ran {
  readonly operation: Operation;
  readonly timeMs: number;
}

/** A callback, or the moment at which a pool job did its work. */
export interface ScheduleStep {
  readonly operation: Operation;
  readonly isEffect: boolean;
}

const NAME_MASK = 2 ** 21 - 1;
const RECENT = 12;
const MAX_CANDIDATES = 500;

/** Steers one run, by a strategy or by a schedule, and writes down what it did. */
export class ScheduleRecorder implements Scheduler, LoopObserver {
  readonly checksums = new Checksums();
  /** Operations that could have been passed over, in order. */
  readonly candidates = new Map<number, Point>();
  /** Choices of order, not of duration. */
  choiceCount = 0;
  hasMetDuration = false;
  /** Those that have a site, in order. */
  readonly steps: ScheduleStep[] = [];
  onCallback: (() => void) | undefined;
  readonly #guide: Scheduler | LooseSchedule;
  readonly #holdsLeft = new Map<number, number>();
  readonly #deviations = new Map<number, RecordedDeviation>();
  readonly #names = new Map<Alternative, number>();
  readonly #counts = new Map<number, number>();
  #recent: Ran[] = [];
  #awaitingNext: RecordedDeviation[] = [];
  #loop: Loop | undefined;
  #low = 0;
  #high = 1;

  constructor(guide: Scheduler | LooseSchedule) {
    this.#guide = guide;
    if ('by' in guide) for (const { point, count } of guide.deviations) this.#holdsLeft.set(point, count);
  }

  watch(loop: Loop): this {
    this.#loop = loop;
    return this;
  }

  get deviations(): RecordedDeviation[] {
    return [...this.#deviations.values()];
  }

  /** What repeats this run. */
  get schedule(): LooseSchedule {
    return scheduleOf(this.deviations, 'name');
  }

  /** Equal for runs that made the same choices. */
  get fingerprint(): number {
    return this.#low * 2 ** 23 + (this.#high >>> 7);
  }

  /** The last few callbacks. */
  get recent(): Ran[] {
    return this.#recent.slice(-RECENT);
  }

  choose(choice: Choice): number {
    const wanted = 'by' in this.#guide ? undefined : this.#guide.choose(choice);
    const index = choice.kind === 'io' ? this.#chooseIo(choice, wanted) : this.#chooseOther(choice, wanted);
    if (choice.kind === 'duration') this.hasMetDuration = true;
    else this.choiceCount++;
    this.#low = mix(this.#low, index);
    this.#high = mix(this.#high, this.#low);
    return index;
  }

  #chooseIo(choice: Choice, wanted: number | undefined): number {
    const { alternatives } = choice;
    const passedOver: RecordedDeviation[] = [];
    for (let index = 0; index < alternatives.length - 1; index++) {
      const alternative = alternatives[index]!;
      const name = this.#names.get(alternative);
      const point = name === undefined ? this.#pointOf(alternative.code) : { key: alternative.key, name };
      if (name !== undefined && this.candidates.size < MAX_CANDIDATES) this.candidates.set(point.key, point);
      if (wanted === undefined ? this.#takeHold(point, 1) === 0 : index === wanted) break;
      passedOver.push(this.#note(point, 1, choice, alternative));
    }
    for (const deviation of passedOver) deviation.instead = alternatives[passedOver.length]!;
    return passedOver.length;
  }

  #chooseOther(choice: Choice, wanted: number | undefined): number {
    const { kind, alternatives } = choice;
    const point = this.#pointOfChoice(choice);
    if (kind !== 'duration' && this.candidates.size < MAX_CANDIDATES) this.candidates.set(point.key, point);
    const index = wanted ?? this.#takeHold(point, alternatives.length - 1);
    if (index > 0) this.#note(point, index, choice, alternatives[0]!).instead = alternatives[index]!;
    return index;
  }

  /** A question about timers goes by those timers, so it is still found when a smaller stall leaves out others. */
  #pointOfChoice({ kind, alternatives, subject, rival }: Choice): Point {
    if (kind === 'effect') return this.#pointOf(`effect of ${alternatives[1]!.code}`);
    if (!subject) return this.#pointOf(kind);
    const key = this.#nth(mix(mix(hashCode(kind), subject.key), rival?.key ?? this.#loop?.running?.key ?? 0));
    return { key, name: key & NAME_MASK };
  }

  #takeHold(point: Point, most: number): number {
    const id = point[(this.#guide as LooseSchedule).by];
    const left = this.#holdsLeft.get(id) ?? 0;
    const taken = Math.min(left, most);
    if (taken > 0) this.#holdsLeft.set(id, left - taken);
    return taken;
  }

  #note(point: Point, count: number, choice: Choice, usual: Alternative): RecordedDeviation {
    let deviation = this.#deviations.get(point.key);
    if (!deviation) {
      const site = choice.kind === 'effect' ? this.#loop?.captureSite?.() : undefined;
      const { key, name } = point;
      const during = this.#loop?.running;
      deviation = { key, name, count: 0, choice, usual, instead: usual, next: undefined, during, site };
      this.#deviations.set(point.key, deviation);
    }
    deviation.count += count;
    this.#awaitingNext.push(deviation);
    return deviation;
  }

  #nth(hash: number): number {
    const count = this.#counts.get(hash) ?? 0;
    this.#counts.set(hash, count + 1);
    return mix(hash, count);
  }

  #pointOf(code: string): Point {
    const hash = hashCode(code);
    return { key: this.#nth(mix(hash, this.#loop?.running?.key ?? 0)), name: this.#nth(hash) & NAME_MASK };
  }

  queued(operation: Operation): void {
    if (operation.kind === 'pool' || operation.kind === 'kernel')
      this.#names.set(operation, this.#nth(hashCode(operation.code)) & NAME_MASK);
  }

  cancelled(operation: Operation): void {
    this.#names.delete(operation);
  }

  tookEffect(operation: Operation): void {
    if (operation.site) this.steps.push({ operation, isEffect: true });
  }

  before(operation: Operation): void {
    if (operation.site) this.steps.push({ operation, isEffect: false });
    this.#names.delete(operation);
    this.checksums.add(operation);
    if (this.#recent.push({ operation, timeMs: this.#loop!.clock.now }) > RECENT * 8) this.#recent = this.recent;
    for (let deviation = this.#awaitingNext.pop(); deviation; deviation = this.#awaitingNext.pop())
      deviation.next = operation;
    this.onCallback?.();
  }
}
