import type { Loop } from '../loop/loop.ts';
import type { Observer } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { type Alternative, type Choice, mix, type Scheduler } from '../loop/scheduler.ts';
import { hashLabel, Trail } from './trail.ts';

/**
 * A point of a run, named in two ways that both survive most changes to the schedule before it: `key` by the line of
 * callbacks that led to it, and `name` by its label and how many of that label came before.
 */
export interface Point {
  readonly key: number;
  readonly name: number;
}

/**
 * A schedule is a list of these. For an operation, `count` is how often it is passed over when it would ordinarily be
 * next. For any other choice it is the index of the answer.
 */
export interface Departure extends Point {
  count: number;
}

/** A departure as it happened. */
export interface Deed extends Departure {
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

export interface Holds {
  readonly departures: readonly Departure[];
  readonly by: keyof Point;
}

export interface Ran {
  readonly operation: Operation;
  readonly timeMs: number;
}

const NAME_MASK = 2 ** 21 - 1;
const RECENT = 12;
const MAX_CANDIDATES = 500;

/** Steers one run, by a strategy or by a list of departures, and writes down what it did. */
export class Recorder implements Scheduler, Observer {
  readonly trail = new Trail();
  /** Operations that could have been passed over, in order. */
  readonly candidates = new Map<number, Point>();
  /** Choices of order, not of duration. */
  choiceCount = 0;
  hasMetDuration = false;
  onCallback: (() => void) | undefined;
  readonly #guide: Scheduler | Holds;
  readonly #holdsLeft = new Map<number, number>();
  readonly #deeds = new Map<number, Deed>();
  readonly #names = new Map<Alternative, number>();
  readonly #counts = new Map<number, number>();
  #recent: Ran[] = [];
  #awaitingNext: Deed[] = [];
  #loop: Loop | undefined;
  #low = 0;
  #high = 1;

  constructor(guide: Scheduler | Holds) {
    this.#guide = guide;
    if ('by' in guide) for (const each of guide.departures) this.#holdsLeft.set(each[guide.by], each.count);
  }

  watch(loop: Loop): this {
    this.#loop = loop;
    return this;
  }

  get deeds(): Deed[] {
    return [...this.#deeds.values()];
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
    const passedOver: Deed[] = [];
    for (let index = 0; index < alternatives.length - 1; index++) {
      const alternative = alternatives[index]!;
      const name = this.#names.get(alternative);
      const point = name === undefined ? this.#pointOf(alternative.label) : { key: alternative.key, name };
      if (name !== undefined && this.candidates.size < MAX_CANDIDATES) this.candidates.set(point.key, point);
      if (wanted === undefined ? this.#takeHold(point, 1) === 0 : index === wanted) break;
      passedOver.push(this.#note(point, 1, choice, alternative));
    }
    for (const deed of passedOver) deed.instead = alternatives[passedOver.length]!;
    return passedOver.length;
  }

  #chooseOther(choice: Choice, wanted: number | undefined): number {
    const { kind, alternatives } = choice;
    const point = this.#pointOf(kind === 'effect' ? `effect of ${alternatives[1]!.label}` : kind);
    if (kind !== 'duration' && this.candidates.size < MAX_CANDIDATES) this.candidates.set(point.key, point);
    const index = wanted ?? this.#takeHold(point, alternatives.length - 1);
    if (index > 0) this.#note(point, index, choice, alternatives[0]!).instead = alternatives[index]!;
    return index;
  }

  #takeHold(point: Point, most: number): number {
    const id = point[(this.#guide as Holds).by];
    const left = this.#holdsLeft.get(id) ?? 0;
    const taken = Math.min(left, most);
    if (taken > 0) this.#holdsLeft.set(id, left - taken);
    return taken;
  }

  #note(point: Point, count: number, choice: Choice, usual: Alternative): Deed {
    let deed = this.#deeds.get(point.key);
    if (!deed) {
      const site = choice.kind === 'effect' ? this.#loop?.captureSite?.() : undefined;
      const { key, name } = point;
      const during = this.#loop?.running;
      deed = { key, name, count: 0, choice, usual, instead: usual, next: undefined, during, site };
      this.#deeds.set(point.key, deed);
    }
    deed.count += count;
    this.#awaitingNext.push(deed);
    return deed;
  }

  #nth(hash: number): number {
    const count = this.#counts.get(hash) ?? 0;
    this.#counts.set(hash, count + 1);
    return mix(hash, count);
  }

  #pointOf(label: string): Point {
    const hash = hashLabel(label);
    return { key: this.#nth(mix(hash, this.#loop?.running?.key ?? 0)), name: this.#nth(hash) & NAME_MASK };
  }

  queued(operation: Operation): void {
    if (operation.kind === 'pool' || operation.kind === 'kernel')
      this.#names.set(operation, this.#nth(hashLabel(operation.label)) & NAME_MASK);
  }

  cancelled(operation: Operation): void {
    this.#names.delete(operation);
  }

  before(operation: Operation): void {
    this.#names.delete(operation);
    this.trail.add(operation);
    if (this.#recent.push({ operation, timeMs: this.#loop!.clock.now }) > RECENT * 8) this.#recent = this.recent;
    for (let deed = this.#awaitingNext.pop(); deed; deed = this.#awaitingNext.pop()) deed.next = operation;
    this.onCallback?.();
  }
}
