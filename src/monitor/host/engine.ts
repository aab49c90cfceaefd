import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getEnvironmentData, isMainThread, setEnvironmentData, threadId } from 'node:worker_threads';
import { messageOf } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { now } from '../clock.ts';
import type { Interval, Settings, Stall, Subscription, ToHost, ToWatchdog } from '../messages.ts';
import { FLAG, SharedState, SLOT } from '../shared-state.ts';
import { guarded, warn } from '../warn.ts';
import { beforeLeaving } from './exit-hooks.ts';
import { Fallback } from './fallback.ts';
import { Follower } from './follower.ts';
import { type Gap, Heartbeat } from './heartbeat.ts';
import { Link } from './link.ts';
import { PoolJobs } from './pool-jobs.ts';
import { OpenRequests, REQUEST_START, type RequestStart } from './requests.ts';
import { Sampler, samplerObstacle } from './sampler.ts';
import { keepMapsUnderJest, sourceMapsInMemory } from './script-maps.ts';
import { Serving } from './serving.ts';

/** Names this version of the protocol between copies of loopscope in one process. */
const ENGINE = 'loopscope.engine.1';
const ATTACH_TIMEOUT_MS = 2000;
const WORKER_ATTACH_TIMEOUT_MS = 250;
const FLUSH_TIMEOUT_MS = 3000;
const POOL_WATCH_MS = 60_000;
const MAX_EXPECTED = 1000;

export type Needs = Pick<Settings, 'thresholdMs' | 'samplingMs' | 'follow'>;
export type Subscriber = { subscription: Subscription; deliver: (finding: Finding) => void };

const holder = globalThis as Record<symbol, Engine | undefined>;
const inheritedSettings = () => getEnvironmentData(ENGINE) as Settings | undefined;

export const runningEngine = (): Engine | undefined => holder[Symbol.for(ENGINE)];

/** Everything that the monitor does on one watched thread. All of that thread's monitors share it. */
export class Engine {
  readonly state = new SharedState();
  readonly #settings: Settings;
  readonly #ownsWatchdog: boolean;
  readonly #subscribers = new Map<string, Subscriber>();
  readonly #link: Link;
  readonly #heartbeat: Heartbeat;
  readonly #openRequests = new OpenRequests();
  readonly #poolJobs = new PoolJobs(() => this.#follower?.timer.request ?? null);
  readonly #removeExitHooks: () => void;
  #sampler: Sampler | undefined;
  #follower: Follower | undefined;
  #fallback: Fallback | undefined;
  #serving: Serving | undefined;
  #expected: Interval[] = [];
  #connection: 'connected' | 'wanted' | 'dropped' | 'ended' = 'wanted';
  #stalledSinceFlush = false;
  #keptByPreload = false;

  static obtain(needs: Needs): Engine {
    const engine = runningEngine() ?? new Engine(needs);
    if (needs.follow) engine.#follow();
    return engine;
  }

  /** In a worker, a preload only beats for the main thread's monitors. */
  static joinParent(): void {
    const settings = inheritedSettings();
    if (settings) Engine.obtain(settings).#keptByPreload = true;
  }

  private constructor({ thresholdMs, samplingMs }: Needs) {
    const inherited = isMainThread ? undefined : inheritedSettings();
    const noSampler = isMainThread ? samplerObstacle() : 'the main thread is not monitored';
    this.#settings = inherited ?? {
      channel: `${ENGINE}:${threadId}:${now()}`,
      thresholdMs,
      samplingMs,
      follow: false,
      noSampler,
    };
    this.#ownsWatchdog = !inherited;
    this.state.slots[SLOT.poolWaitMs] = this.state.slots[SLOT.phase] = -1;
    this.#heartbeat = new Heartbeat(
      this.state,
      (gap) => this.#stalled(gap),
      (at) => this.#afterBeat(at),
    );
    this.#heartbeat.setThreshold(thresholdMs);
    this.#link = new Link(this.#settings, this.state, (message) => this.#receive(message));
    this.#removeExitHooks = beforeLeaving(guarded((mayReturn) => this.#flush(mayReturn ? 'disconnect' : 'end')));
    subscribe(REQUEST_START, this.#onRequest);
    Object.defineProperty(holder, Symbol.for(ENGINE), { value: this, configurable: true });
    this.#connect();
    this.#heartbeat.skip();
  }

  add(subscriber: Subscriber): void {
    this.#subscribers.set(subscriber.subscription.id, subscriber);
    Atomics.store(this.state.flags, FLAG.statusSettled, 0);
    Atomics.store(this.state.flags, FLAG.flushed, 0);
    this.send({ type: 'subscribe', subscription: subscriber.subscription });
    this.#retune();
    // With its header written, even a process that is killed at once has left a recording.
    const canWait = this.#connection === 'connected' && !this.#fallback;
    if (subscriber.subscription.file && canWait)
      this.#ownWork(() => this.#link.waitFor(FLAG.flushed, ATTACH_TIMEOUT_MS));
    if (subscriber.subscription.status && this.#ownsWatchdog) this.#serve();
  }

  drain(): void {
    this.#serving?.drain();
  }

  /** Waits for the port, so that it is open, or known to be taken, before the application goes on. */
  #serve(): void {
    if (this.#fallback) {
      return warn('LOOPSCOPE_CANNOT_LISTEN', 'The status server needs the watchdog thread. Allow worker threads.');
    }
    this.#ownWork(() => {
      this.#serving ??= new Serving(this.state);
      this.#link.waitFor(FLAG.statusSettled, ATTACH_TIMEOUT_MS);
    });
  }

  /** Delivers what is still being diagnosed, then stops the engine if nobody else needs it. */
  remove(id: string): void {
    const isLast = this.#subscribers.size === 1 && !this.#keptByPreload;
    this.#flush(isLast ? 'end' : 'continue');
    this.send({ type: 'unsubscribe', id });
    this.#subscribers.delete(id);
    if (isLast) this.#stop();
    else this.#retune();
  }

  recordsTo(file: string | undefined): boolean {
    return [...this.#subscribers.values()].some(({ subscription }) => subscription.file === file);
  }

  send(message: ToWatchdog): void {
    if (!this.#fallback) this.#link.send(message);
  }

  expect<T>(work: () => T): T {
    const { slots } = this.state;
    const from = now();
    slots[SLOT.expectedDepth] = this.state.get(SLOT.expectedDepth) + 1;
    try {
      return work();
    } finally {
      slots[SLOT.expectedDepth] = this.state.get(SLOT.expectedDepth) - 1;
      const isOutermost = slots[SLOT.expectedDepth] === 0;
      if (isOutermost && this.#expected.length < MAX_EXPECTED) this.#expected.push({ from, to: now() });
    }
  }

  readonly #onRequest = guarded((message: unknown) => {
    if (this.#follower) this.#follower.requestStarted(message as RequestStart);
    else
      this.#openRequests.add(
        (message as RequestStart).response,
        this.state.lateMs(now()) > this.state.get(SLOT.beatMs),
      );
    this.state.slots[SLOT.entryLoading] = this.state.slots[SLOT.startingUp] = 0;
  });

  #connect(): void {
    try {
      if (this.#ownsWatchdog) this.#link.startWatchdog((reason) => this.#loseWatchdog(reason));
      else this.#link.joinWatchdog();
    } catch (error) {
      return this.#loseWatchdog(messageOf(error));
    }
    if (!this.#settings.noSampler) this.#sampler = new Sampler(this.#settings.samplingMs);
    // The profile has to be open before the application's code runs.
    if (this.#link.waitFor(FLAG.attached, this.#ownsWatchdog ? ATTACH_TIMEOUT_MS : WORKER_ATTACH_TIMEOUT_MS))
      this.#startSampling();
  }

  #startSampling(): void {
    this.#connection = 'connected';
    this.#link.send();
    this.#sampler?.start();
  }

  #loseWatchdog(reason: string): void {
    this.#sampler?.stop();
    this.#sampler = undefined;
    this.#fallback = new Fallback(this.state, this.#subscribers, reason);
  }

  #follow(): void {
    this.#follower ??= new Follower(this.state, this.#poolJobs);
    this.#poolJobs.watchAlways();
    if (!this.#settings.noSampler) this.#ownWork(keepMapsUnderJest);
    this.#settings.follow = true;
  }

  #retune(): void {
    const thresholds = [...this.#subscribers.values()].map(({ subscription }) => subscription.thresholdMs);
    const thresholdMs = Math.min(
      ...thresholds,
      this.#ownsWatchdog ? Number.POSITIVE_INFINITY : this.#settings.thresholdMs,
    );
    this.#heartbeat.setThreshold(thresholdMs);
    if (this.#ownsWatchdog) setEnvironmentData(ENGINE, { ...this.#settings, thresholdMs });
  }

  #stalled(gap: Gap): void {
    const stall: Stall = {
      ...gap,
      followed: this.#follower?.timer.take(gap.to) ?? null,
      inFlight: this.#openRequests.labels(),
      expected: this.#expected,
    };
    this.#stalledSinceFlush = true;
    this.#sampler?.stalled(gap.to);
    if (this.#fallback) this.#fallback.report(stall);
    else this.send({ type: 'stall', stall });
  }

  #afterBeat(at: number): void {
    this.#follower?.timer.forget();
    this.#follower?.tidy(at);
    this.#openRequests.forgetFinished();
    this.#poolJobs.tidy(at);
    this.state.slots[SLOT.poolUsed] ||= Number(this.#poolJobs.hasSeenJob);
    this.#serving?.update();
    if (this.#expected.length > 0) this.#expected = [];
    if (this.#fallback) return;
    if (this.#connection === 'dropped') {
      this.#connection = 'wanted';
      this.send({ type: 'reconnect' });
    } else if (this.#connection === 'wanted' && this.#link.isAttached) {
      this.#ownWork(() => this.#startSampling());
    } else if (this.#sampler?.isDue(at)) {
      this.#ownWork(() => this.#sampler?.renew(at));
    }
  }

  /** Keeps the monitor's own occasional work from being reported as the application's stall. */
  #ownWork(work: () => void): void {
    const startedAt = now();
    if (this.state.lateMs(startedAt) > this.state.get(SLOT.beatMs) && this.#connection === 'connected')
      this.#heartbeat.measure();
    work();
    this.#follower?.timer.discard();
    if (now() - startedAt > this.state.get(SLOT.beatMs)) this.#heartbeat.skip();
  }

  #receive(message: ToHost): void {
    switch (message.type) {
      case 'finding':
        return this.#subscribers.get(message.subscription)?.deliver(message.finding);
      case 'watch-pool':
        return this.#poolJobs.watchFor(POOL_WATCH_MS);
      case 'poolJobs':
        return this.#ownWork(() =>
          this.send({ type: 'answer', id: message.id, answer: this.#poolJobs.during(message.ask) }),
        );
      case 'sourceMaps':
        return this.#ownWork(() => {
          const answer = sourceMapsInMemory(message.ask, this.#settings.follow && !this.#settings.noSampler);
          this.send({ type: 'answer', id: message.id, answer });
        });
    }
  }

  #flush(next: 'continue' | 'disconnect' | 'end'): void {
    if (this.#connection === 'ended') return;
    this.#heartbeat.measure();
    if (this.#fallback) return this.#fallback.flush();
    if (next === 'continue') {
      if (this.#connection === 'connected') this.#sampler?.rotate();
    } else {
      this.#sampler?.stop();
      this.#connection = next === 'end' ? 'ended' : 'dropped';
    }
    Atomics.store(this.state.flags, FLAG.flushed, 0);
    this.send({ type: 'flush', next });
    // A worker's end does not end the watchdog, which needs it only to explain a stall.
    if (this.#ownsWatchdog || this.#stalledSinceFlush) this.#link.waitFor(FLAG.flushed, FLUSH_TIMEOUT_MS);
    this.#stalledSinceFlush = false;
    this.#follower?.timer.discard();
    this.#heartbeat.skip();
  }

  #stop(): void {
    this.#heartbeat.stop();
    this.#follower?.stop();
    this.#poolJobs.stop();
    this.#serving?.stop();
    this.#removeExitHooks();
    unsubscribe(REQUEST_START, this.#onRequest);
    this.#link.close();
    if (this.#ownsWatchdog) setEnvironmentData(ENGINE, undefined);
    delete holder[Symbol.for(ENGINE)];
  }
}
