import { executionAsyncResource } from 'node:async_hooks';
import { drainQueues, holdQueues, isDirect, peek } from '../node/queues.ts';
import { forReal, real } from '../node/real.ts';
import { NODE_TRAITS } from '../node/versions.ts';
import { callBack, REPORTED } from './call-back.ts';
import type { Loop } from './loop.ts';
import { Callback, type Operation, type Series, type Steps } from './operation.ts';
import { answer, NO_OR_YES } from './scheduler.ts';

/** The real loop gets a turn this often, so that a test runner's own timers and I/O go on. */
const CALLBACKS_PER_TURN = 4096;

const TASK_OR_NONE = [answer('none does', 7), answer('one does', 8)];

/** Runs the virtual loop's callbacks from real immediates, and has Node drain its own queues after each. */
export class Driver {
  /** True while the virtual loop is on the stack, its drains included. */
  isDriving = false;
  /** The last callback threw, and no drain has followed. */
  isUndrained = false;
  /** The throw came from the callback. One from a phase's last drain is not made up for at the end of the phase. */
  owesDrain = false;
  readonly #loop: Loop;
  #steps: Steps | undefined;
  #series: Series | undefined;
  /** The callback that is running, or ran last. */
  running: Operation | undefined;
  callbackCount = 0;
  /** Callbacks that belong to the same step of libuv as the one that is running. */
  readonly followers: Operation[] = [];
  readonly #turns: NodeJS.Immediate[] = [];
  #releaseQueues: (() => void) | undefined;
  #isPaused = false;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  start(steps: Steps): void {
    this.#steps = steps;
    this.#resume();
  }

  stop(): void {
    for (const spare of this.#turns.splice(0)) real.clearImmediate(spare);
    this.#releaseQueues?.();
  }

  /** The drain that a handled throw skipped comes at the end of its phase. */
  *drainIfOwed(): Steps {
    if (this.owesDrain) yield this.#drainOnly();
  }

  *drainAsCheckOpens(): Steps {
    const question = 'does Node have native work queued as the check phase opens?';
    const drains =
      NODE_TRAITS.checkAlwaysOpensWithDrain ||
      this.#loop.scheduler?.choose({ kind: 'io', alternatives: NO_OR_YES, question }) === 1;
    if (drains) yield this.#drainOnly();
  }

  /** V8's background tasks report through the descriptor that the pool and the ports share, and Node drains after each. */
  *drainIfTaskRuns(): Steps {
    if (!this.isUndrained) return;
    const question = "does one of V8's background tasks end now, and drain the queues?";
    if (this.#loop.scheduler?.choose({ kind: 'io', alternatives: TASK_OR_NONE, question }) === 1)
      yield this.#drainOnly();
  }

  #drainOnly(): Operation {
    return new Callback(this.#loop, 'drain', 'the queues left by a throw', () => {});
  }

  /**
   * A throw from a drain leaves through Node, which reports it and then runs the next real immediate without draining,
   * just as it would the next timer. So there is always a spare one.
   */
  #resume(): void {
    this.#isPaused = false;
    forReal(() => {
      for (let spare = 0; spare < 2; spare++) this.#turns.push(real.setImmediate(this.#turn));
    });
  }

  readonly #turn = (): void => {
    const loop = this.#loop;
    this.#turns.shift();
    this.#releaseQueues?.();
    this.#releaseQueues = undefined;
    // An error's stack holds this immediate, which would hold the one before it, and so every earlier run.
    Reflect.set(executionAsyncResource(), '_idlePrev', null);
    if (this.#isPaused || loop.hasStopped) return;
    this.isDriving = true;
    try {
      this.#runCallbacks();
    } finally {
      this.isDriving = false;
      if (this.#turns.length === 0 && !this.#isPaused && !loop.hasStopped) this.#resume();
    }
  };

  #runCallbacks(): void {
    const loop = this.#loop;
    const { followers } = this;
    for (let count = 0; count < CALLBACKS_PER_TURN && !loop.hasStopped; count++) {
      const step = followers.length > 0 ? followers.shift() : (this.#series?.() ?? this.#nextStep());
      if (!step) {
        this.#isPaused = true;
        return;
      }
      if ('then' in step) return this.#pauseFor(step);
      this.running = step;
      this.callbackCount++;
      loop.observer?.before?.(step);
      this.isUndrained = this.owesDrain = true;
      try {
        // oxlint-disable-next-line typescript/unbound-method -- it is called on the step
        callBack(step, step.run);
        this.owesDrain = false;
        drainQueues();
      } catch (error) {
        if (error === REPORTED) continue;
        throw error;
      }
      this.isUndrained = false;
      loop.observer?.after?.(step);
    }
    if (!loop.hasStopped) loop.program?.yielding?.();
  }

  #nextStep(): Operation | Promise<unknown> | undefined {
    for (;;) {
      const step = this.#steps!.next().value ?? undefined;
      this.#series = typeof step === 'function' ? step : undefined;
      if (typeof step !== 'function') return step;
      const first = step();
      if (first) return first;
    }
  }

  #pauseFor(work: Promise<unknown>): void {
    this.#isPaused = true;
    const resume = () => this.#resume();
    forReal(() => {
      if (this.isUndrained && isDirect(work)) this.#pauseUndrained(work);
      else void work.then(resume, resume);
    });
  }

  /** Node drains between two immediates, so only one is ever queued. */
  #pauseUndrained(work: Promise<unknown>): void {
    for (const spare of this.#turns.splice(0)) real.clearImmediate(spare);
    this.#releaseQueues = holdQueues();
    const check = () => {
      if (peek(work).state === 'pending' && !this.#loop.hasStopped) forReal(() => real.setImmediate(check));
      else this.#resume();
    };
    real.setImmediate(check);
  }
}
