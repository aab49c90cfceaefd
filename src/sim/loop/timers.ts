import type { Clock, Deadline, Moment } from './clock.ts';
import { BinaryHeap } from './heap.ts';
import type { Loop } from './loop.ts';
import { Operation } from './operation.ts';

const SPARE_LISTS = 4096;

/** The timers of one duration, oldest first. Its deadline is that of its head when the head was last looked at. */
interface TimerList extends Deadline {
  since: Moment;
  id: number;
  position: number;
  head: Timer | undefined;
  tail: Timer | undefined;
}

export abstract class Timer extends Operation implements Deadline {
  declare since: Moment;
  /** Whole milliseconds. */
  declare ms: number;
  declare referenced: boolean;
  /** From when it is set until it has fired for the last time or is cleared. */
  declare active: boolean;
  declare list: TimerList | undefined;
  declare previous: Timer | undefined;
  declare next: Timer | undefined;
  abstract readonly repeats: boolean;

  static {
    // Most timers do without a field of their own for this.
    Timer.prototype.referenced = true;
  }

  constructor(loop: Loop, ms: number, referenced: boolean) {
    super(loop, undefined, 'Timeout');
    this.since = 0;
    this.ms = ms;
    if (!referenced) this.referenced = false;
    this.active = false;
    this.list = this.previous = this.next = undefined;
  }

  get kind(): 'timer' {
    return 'timer';
  }
}

/** Node's timer lists, as in `lib/internal/timers.js`. */
export class Timers {
  count = 0;
  referencedCount = 0;
  /** The clock reading of the pass in progress. */
  passAt: Moment | undefined;
  /** After a pass, Node arms libuv's one timer at least a millisecond past its last reading. */
  rearmed: Deadline | undefined;
  /** The start of the interval whose callback is running. */
  repeatFrom: Moment | undefined;
  lastReading: Moment = 0;
  /** Node arms its timer before the last drain of a pass, so readings in that drain do not count. */
  #readingBeforeDrain: Moment = 0;
  readonly #loop: Loop;
  readonly #clock: Clock;
  readonly #byDuration = new Map<number, TimerList>();
  readonly #queue: BinaryHeap<TimerList>;
  #listCount = 0;
  #firing: TimerList | undefined;
  #following: Timer | undefined;

  constructor(loop: Loop) {
    const { clock } = loop;
    this.#loop = loop;
    this.#clock = clock;
    this.#queue = new BinaryHeap((a, b) => clock.isBefore(a, b, a.id < b.id));
  }

  get first(): Deadline | undefined {
    return this.#queue.members[0];
  }

  get lists(): readonly Readonly<TimerList>[] {
    return this.#queue.members;
  }

  *pending(): Generator<Timer> {
    for (const list of this.#byDuration.values()) for (let timer = list.head; timer; timer = timer.next) yield timer;
  }

  /** The clock readings that may still be compared, in an order that depends only on the state. */
  moments(): Moment[] {
    const moments = [this.passAt, this.rearmed?.since, this.repeatFrom, this.passAt && this.lastReading];
    moments.push(this.passAt && this.#readingBeforeDrain);
    for (const list of this.#inOrderOfDuration()) {
      moments.push(list.since);
      for (let timer = list.head; timer; timer = timer.next) moments.push(timer.since);
    }
    return moments.filter((moment) => moment !== undefined);
  }

  describe(): string {
    const keys = [this.passAt, this.rearmed, this.repeatFrom].map((part): number => (part === undefined ? 0 : 1));
    for (const list of this.#inOrderOfDuration()) {
      keys.push(-list.ms);
      for (let timer = list.head; timer; timer = timer.next) keys.push(timer.key);
    }
    return keys.join();
  }

  #inOrderOfDuration(): TimerList[] {
    // Not from the queue, which may be halfway through a change.
    return [...this.#byDuration.values()].filter((list) => list.head ?? list.position >= 0).sort((a, b) => a.ms - b.ms);
  }

  /** Sets a timer, or moves it to the tail of its list. */
  start(timer: Timer): void {
    if (!timer.active) this.#setActive(timer, true);
    this.#insert(timer, this.#read());
  }

  clear(timer: Timer): void {
    if (!timer.active) return;
    this.#setActive(timer, false);
    if (timer.list) this.#loop.observer?.cancelled?.(timer);
    this.#unlink(timer);
    const list = timer.referenced ? this.#byDuration.get(timer.ms) : undefined;
    if (list && !list.head && list.position >= 0) this.#delete(list);
  }

  setReferenced(timer: Timer, referenced: boolean): void {
    if (timer.active && timer.referenced !== referenced) this.referencedCount += referenced ? 1 : -1;
    timer.referenced = referenced;
  }

  sleepUntilFirst(): void {
    this.#clock.sleepUntil(this.first!);
    if (this.rearmed) this.#clock.sleepUntil(this.rearmed);
  }

  /** The first timer of a pass, if any is due. `continuePass` gives the others. */
  beginPass(): Timer | undefined {
    const clock = this.#clock;
    const list = this.#queue.members[0];
    if (!list) return undefined;
    const now = clock.readForPass(list, this.count);
    if (!clock.hasElapsed(list.since, list.ms, now, list.head)) return undefined;
    if (this.rearmed && !clock.hasElapsed(this.rearmed.since, 1, now, list.head)) return undefined;
    this.rearmed = undefined;
    this.passAt = this.lastReading = this.#readingBeforeDrain = now;
    return this.#take(list, this.#dueHead(list, now), now);
  }

  continuePass(): Timer | undefined {
    const list = this.#firing!;
    // Node picks the next timer before the drain, so a tick can clear it but cannot postpone it.
    return this.#take(list, this.#takeFollowing(list, this.passAt!), this.passAt!);
  }

  /** Readies `timer` to fire. Without one, goes on to the next list that is due, or ends the pass. */
  #take(list: TimerList | undefined, timer: Timer | undefined, now: Moment): Timer | undefined {
    while (!timer) {
      list = this.#queue.members[0];
      if (!list || !this.#clock.hasElapsed(list.since, list.ms, now, list.head)) {
        this.passAt = this.#firing = undefined;
        if (list) this.rearmed = { since: this.#readingBeforeDrain, ms: 1 };
        return undefined;
      }
      timer = this.#dueHead(list, now);
    }
    this.#unlink(timer);
    if (timer.repeats) this.repeatFrom = this.#read();
    this.#following = undefined;
    this.#firing = list;
    return timer;
  }

  /** A timer calls this as its callback ends, even by a throw. */
  fired(timer: Timer): void {
    if (timer.active) {
      if (timer.repeats) this.#insert(timer, this.repeatFrom ?? this.#read());
      else if (!timer.list) this.#setActive(timer, false);
    }
    this.repeatFrom = undefined;
    this.#readingBeforeDrain = this.lastReading;
    this.#following = this.#dueHead(this.#firing!, this.passAt!);
  }

  #takeFollowing(list: TimerList, now: Moment): Timer | undefined {
    const timer = this.#following;
    return !timer || timer.active ? timer : this.#dueHead(list, now);
  }

  /** Without a head that is due, the list is deleted or takes its new place in the queue. */
  #dueHead(list: TimerList, now: Moment): Timer | undefined {
    const { head } = list;
    if (!head) {
      if (list.position >= 0) this.#delete(list);
      return undefined;
    }
    if (this.#clock.hasElapsed(head.since, list.ms, now, head)) return head;
    list.since = head.since;
    list.id = this.#listCount++;
    this.#queue.sink(list);
    return undefined;
  }

  #read(): Moment {
    return (this.lastReading = this.#clock.read());
  }

  #insert(timer: Timer, since: Moment): void {
    this.#unlink(timer);
    const { ms } = timer;
    timer.since = since;
    let list = this.#byDuration.get(ms);
    if (!list) this.#byDuration.set(ms, (list = { since, ms, id: 0, position: -1, head: undefined, tail: undefined }));
    timer.list = list;
    timer.previous = list.tail;
    if (list.tail) list.tail.next = timer;
    else list.head = timer;
    list.tail = timer;
    if (list.position < 0) {
      list.since = since;
      list.id = this.#listCount++;
      this.#queue.add(list);
    }
    this.#loop.observer?.queued?.(timer);
  }

  #unlink(timer: Timer): void {
    const { list, previous, next } = timer;
    if (!list) return;
    if (previous) previous.next = next;
    else list.head = next;
    if (next) next.previous = previous;
    else list.tail = previous;
    timer.list = timer.previous = timer.next = undefined;
  }

  #delete(list: TimerList): void {
    // Deleting from a Map costs more than firing a timer, and most durations come again.
    if (this.#byDuration.size > SPARE_LISTS) this.#byDuration.delete(list.ms);
    this.#queue.remove(list);
    list.position = -1;
  }

  #setActive(timer: Timer, active: boolean): void {
    const change = active ? 1 : -1;
    timer.active = active;
    this.count += change;
    if (timer.referenced) this.referencedCount += change;
  }
}
