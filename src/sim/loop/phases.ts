import type { LoopPhase } from '../../model/trace.ts';
import type { Driver } from './driver.ts';
import type { Loop, Program } from './loop.ts';
import { Callback, type Operation, type Series, type Steps } from './operation.ts';

const PENDING_ROUNDS = 8;

/** libuv's `uv_run`, as Node calls it. Each phase gives the driver its callbacks, one at a time. */
export class Phases {
  current: LoopPhase = 'main';
  iteration = 0;
  readonly #loop: Loop;
  readonly #driver: Driver;
  readonly #maxIdleWakes: number;
  #idleWakes = 0;
  #isBlocked = false;

  constructor(loop: Loop, driver: Driver, maxIdleWakes: number) {
    this.#loop = loop;
    this.#driver = driver;
    this.#maxIdleWakes = maxIdleWakes;
  }

  /** Node's `SpinEventLoop`, with the program's first and last callbacks around it. */
  *live(program: Program, main: Operation): Steps {
    const loop = this.#loop;
    this.#isBlocked = false;
    yield main;
    do {
      if (loop.isAlive) yield* this.#run();
      if (this.#isBlocked) return program.ended('blocked');
      this.current = 'exit';
      if (program.beforeExit) yield new Callback(loop, 'exit', "the 'beforeExit' event", () => program.beforeExit?.());
    } while (loop.isAlive);
    if (program.exit) yield new Callback(loop, 'exit', 'the process exits', () => program.exit?.());
    program.ended('empty');
  }

  /** Idle and prepare, between pending and poll, run no JavaScript. */
  *#run(): Steps {
    yield* this.#driver.drainIfOwed();
    const { pendingCallbacks, closeCallbacks } = this.#loop;
    const iterationsBefore = this.iteration;
    yield* this.#runTimers();
    // libuv does not look again after the opening timers, so the first iteration is made even for a loop that has died.
    while (this.iteration === iterationsBefore || this.#loop.isAlive) {
      this.iteration++;
      const couldBlock = pendingCallbacks.length === 0;
      if (!couldBlock) yield* this.#runPending(1);
      yield* this.#poll(couldBlock);
      if (this.#isBlocked) return;
      if (pendingCallbacks.length > 0) yield* this.#runPending(PENDING_ROUNDS);
      yield* this.#runCheck();
      if (closeCallbacks.length > 0) yield* this.#runClosing();
      yield* this.#runTimers();
    }
  }

  *#runTimers(): Steps {
    yield this.#nextTimer;
    if (this.#driver.owesDrain) yield* this.#driver.drainIfOwed();
  }

  /** Most iterations of most programs only sleep until the next timer. Those are made here, for speed. */
  readonly #nextTimer: Series = () => {
    const loop = this.#loop;
    const { timers } = loop;
    let timer = timers.passAt === undefined ? this.#beginTimers() : timers.continuePass();
    while (!timer && !this.#driver.isUndrained && loop.hasOnlyTimers) {
      this.iteration++;
      this.current = 'poll';
      this.#idleWakes = 1;
      loop.poll.sleepUntilTimer();
      timer = this.#beginTimers();
    }
    return timer;
  };

  #beginTimers(): Operation | undefined {
    const { timers, probes, clock } = this.#loop;
    this.current = 'timers';
    if (probes.size > 0) for (const probe of probes) probe(clock.now);
    return timers.beginPass();
  }

  *#runPending(rounds: number): Steps {
    const { pendingCallbacks } = this.#loop;
    for (let round = 0; round < rounds && pendingCallbacks.length > 0; round++) {
      this.current = 'pending';
      yield* pendingCallbacks.splice(0);
    }
  }

  *#poll(couldBlock: boolean): Steps {
    const { poll, beforePoll, beforeEveryPoll, clock, handles } = this.#loop;
    this.current = 'poll';
    if (beforeEveryPoll.size > 0) beforePoll.push(...beforeEveryPoll);
    while (beforePoll.length > 0) yield beforePoll.shift()!();
    const mayBlock = couldBlock && this.#loop.mayBlock && !poll.isWokenForNothing();
    if (!mayBlock) clock.turn();
    else if (poll.isQuiet && handles.outside) yield* poll.waitForOutside();
    else if (poll.isQuiet) this.#sleep();
    if (poll.isQuiet) return;
    this.#idleWakes = 0;
    yield* poll.dispatch(mayBlock, this.#driver);
  }

  #sleep(): void {
    const { timers, poll } = this.#loop;
    if (timers.referencedCount > 0) this.#idleWakes = 0;
    this.#isBlocked = !timers.first || ++this.#idleWakes > this.#maxIdleWakes;
    if (!this.#isBlocked) poll.sleepUntilTimer();
  }

  *#runCheck(): Steps {
    const { immediates } = this.#loop;
    const driver = this.#driver;
    this.current = 'check';
    if (driver.isUndrained) yield* driver.drainAsCheckOpens();
    if (immediates.queue.length > 0) yield* immediates.check();
    if (!driver.owesDrain) return;
    // Node calls its queue again after a throw. If the thrower was the last, that finds the next iteration's immediates.
    yield* immediates.check();
    yield* driver.drainIfOwed();
  }

  /** Handles close last in, first out. */
  *#runClosing(): Steps {
    this.current = 'close';
    yield* this.#loop.closeCallbacks.splice(0).reverse();
  }
}
