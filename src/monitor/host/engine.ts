import { getEnvironmentData, isMainThread, setEnvironmentData, threadId } from 'node:worker_threads';
import type { Finding } from '../../model/finding.ts';
import { now } from '../clock.ts';
import { shareKnownSegments } from '../known-segments.ts';
import {
  type AfterFlush,
  FINDING,
  type Settings,
  STALL,
  type Stall,
  SUBSCRIBE,
  type Subscription,
  UNSUBSCRIBE,
} from '../messages.ts';
import { FLAG, SharedState, SLOT } from '../shared-state.ts';
import { guarded, warn } from '../warn.ts';
import { hasLoadedBuiltIn } from './loaded-modules.ts';
import { beforeLeaving, beforeResuming } from './exit-hooks.ts';
import { Fallback } from './fallback.ts';
import { type Gap, Heartbeat } from './heartbeat.ts';
import { ProbeSet, type ProbeType } from './probe.ts';
import { probesFor } from './probes.ts';
import { samplerObstacle } from './sampler.ts';
import { WatchdogConnection } from './watchdog-connection.ts';

/** Names this version of the protocol between copies of loopscope in one process. */
const ENGINE = 'loopscope.engine.2';
const MAX_UNREPORTED = 20;

export type MonitorNeeds = Pick<
  Settings,
  'thresholdMs' | 'samplingMs' | 'sampling' | 'follow' | 'underRun' | 'traceFile'
>;
export type Subscriber = { subscription: Subscription; deliver: (finding: Finding) => void };

const holder = globalThis as Record<symbol, Engine | undefined>;
const inheritedSettings = () => getEnvironmentData(ENGINE) as Settings | undefined;

export const runningEngine = (): Engine | undefined => holder[Symbol.for(ENGINE)];

function newSettings(needs: MonitorNeeds): Settings {
  shareKnownSegments();
  return {
    ...needs,
    channel: `${ENGINE}:${threadId}:${now()}`,
    hostUsesInspector: hasLoadedBuiltIn('inspector'),
    restarts: new Int32Array(new SharedArrayBuffer(4)),
    noSampler: isMainThread ? samplerObstacle() : 'the main thread is not monitored',
  };
}

/** Ties one thread's heartbeat, probes and watchdog connection to its monitors, which all share it. */
export class Engine {
  readonly state = new SharedState();
  readonly probes: ProbeSet;
  readonly #settings: Settings;
  readonly #subscribers = new Map<string, Subscriber & { probes: ProbeType[] }>();
  readonly #watchdog: WatchdogConnection;
  readonly #heartbeat: Heartbeat;
  readonly #removeExitHooks: () => void;
  readonly #removeResumeHook: (() => void) | undefined;
  #fallback: Fallback | undefined;
  #ownPause: string | undefined;
  /** The latest stalls that the watchdog may not have reported yet. */
  #unreported: Stall[] = [];
  #keptByPreload = false;

  static obtain(needs: MonitorNeeds): Engine {
    return runningEngine() ?? new Engine(needs);
  }

  /** In a worker, a preload only observes for the main thread's monitors. */
  static joinParent(): void {
    const settings = inheritedSettings();
    if (!settings) return;
    const engine = Engine.obtain(settings);
    engine.#keptByPreload = true;
    engine.#ownWork(() => {
      for (const type of probesFor({ ...settings, servesStatus: false })) engine.probes.acquire(type);
    });
  }

  private constructor(needs: MonitorNeeds) {
    const inherited = isMainThread ? undefined : inheritedSettings();
    const settings = inherited ?? newSettings(needs);
    const { state } = this;
    this.#settings = settings;
    state.slots[SLOT.poolWaitMs] = state.slots[SLOT.phase] = -1;
    state.slots[SLOT.samplingMs] = settings.samplingMs;
    state.slots[SLOT.inOwnWork] = 1;
    this.#heartbeat = new Heartbeat(
      state,
      (gap) => this.#stalled(gap),
      (at) => this.#afterBeat(at),
    );
    this.#heartbeat.setThreshold(needs.thresholdMs, false);
    this.#watchdog = new WatchdogConnection(settings, state, !inherited, () => this.#resubscribe());
    this.#watchdog.port.on(FINDING, ({ subscription, finding }) =>
      this.#subscribers.get(subscription)?.deliver(finding),
    );
    this.probes = new ProbeSet({ state, settings, watchdog: this.#watchdog, ownWork: this.#ownWork });
    this.#removeExitHooks = beforeLeaving(guarded((mayReturn) => this.#flush(mayReturn ? 'disconnect' : 'end')));
    if (!settings.noSampler)
      this.#removeResumeHook = beforeResuming(
        guarded(() => this.#watchdog.session === 'dropped' || this.#flush('disconnect')),
      );
    Object.defineProperty(holder, Symbol.for(ENGINE), { value: this, configurable: true });
    this.#heartbeat.skip();
    state.slots[SLOT.inOwnWork] = 0;
  }

  add(subscriber: Subscriber): void {
    const { subscription } = subscriber;
    const watchdog = this.#watchdog;
    const servesStatus = subscription.status !== undefined && watchdog.ownsWatchdog;
    const probes = probesFor({ follow: subscription.follow, underRun: this.#settings.underRun, servesStatus });
    this.#ownWork(() => {
      this.#subscribers.set(subscription.id, { ...subscriber, probes });
      Atomics.store(this.state.flags, FLAG.statusSettled, 0);
      Atomics.store(this.state.flags, FLAG.flushed, 0);
      watchdog.send(SUBSCRIBE, subscription);
      this.#retune();
      this.#currentFallback()?.update();
      for (const type of probes) this.probes.acquire(type);
      // With its header written, even a process that is killed at once has left a recording.
      if (subscription.file && watchdog.isConnected) watchdog.waitFor(FLAG.flushed);
      // The port is open, or known to be taken, before the application goes on.
      if (servesStatus) watchdog.waitFor(FLAG.statusSettled);
    });
    if (servesStatus && watchdog.lostBecause !== null)
      warn('LOOPSCOPE_CANNOT_LISTEN', 'The status server needs the watchdog thread. Allow worker threads.');
  }

  /** Delivers what is still being diagnosed, then stops whatever nobody else needs. */
  remove(id: string): void {
    const isLast = this.#subscribers.size === 1 && !this.#keptByPreload;
    this.#flush(isLast ? 'end' : 'continue');
    this.#watchdog.send(UNSUBSCRIBE, id);
    for (const type of this.#subscribers.get(id)?.probes.toReversed() ?? []) this.probes.release(type);
    this.#subscribers.delete(id);
    this.#fallback?.update();
    if (isLast) this.#stop();
    else this.#retune();
  }

  recordsTo(file: string | undefined): boolean {
    return [...this.#subscribers.values()].some(({ subscription }) => subscription.file === file);
  }

  #retune(): void {
    const { ownsWatchdog } = this.#watchdog;
    const subscriptions = [...this.#subscribers.values()].map(({ subscription }) => subscription);
    const thresholds = subscriptions.map(({ thresholdMs }) => thresholdMs);
    const thresholdMs = Math.min(...thresholds, ownsWatchdog ? Number.POSITIVE_INFINITY : this.#settings.thresholdMs);
    this.#heartbeat.setThreshold(thresholdMs, !this.#settings.underRun);
    const follow = subscriptions.some((subscription) => subscription.follow);
    if (!ownsWatchdog) return;
    this.#settings.follow = follow;
    setEnvironmentData(ENGINE, { ...this.#settings, thresholdMs });
  }

  #resubscribe(): void {
    for (const { subscription } of this.#subscribers.values()) this.#watchdog.send(SUBSCRIBE, subscription);
  }

  #currentFallback(): Fallback | undefined {
    const { lostBecause } = this.#watchdog;
    if (lostBecause === null || this.#fallback) return this.#fallback;
    this.#fallback = new Fallback(this.state, this.#subscribers, lostBecause);
    this.#fallback.update();
    return this.#fallback;
  }

  #stalled(gap: Gap): void {
    const stall: Stall = { ...gap, followed: null, inFlight: [], expected: [] };
    if (this.#ownPause) stall.ownWork = this.#ownPause;
    else this.probes.each((probe) => probe.onStall?.(stall));
    if (!stall.ownWork) this.#unreported = [...this.#stillUnreported().slice(-MAX_UNREPORTED), stall];
    this.#watchdog.send(STALL, stall);
    this.#currentFallback()?.report(stall);
  }

  #afterBeat(at: number): void {
    this.#watchdog.onBeat();
    this.probes.each((probe) => probe.onBeat?.(at));
  }

  readonly #ownWork = <T>(work: () => T, purpose?: string): T => {
    const { state } = this;
    if (state.get(SLOT.inOwnWork) === 1) return work();
    const startedAt = now();
    const beatMs = state.get(SLOT.beatMs);
    if (state.lateMs(startedAt) > beatMs) this.#heartbeat.measure();
    state.slots[SLOT.inOwnWork] = 1;
    try {
      return work();
    } finally {
      this.probes.each((probe) => probe.afterOwnWork?.());
      // Requests waited all the same, so once the application is running the pause counts as delay.
      this.#ownPause = state.get(SLOT.startingUp) ? undefined : purpose;
      if (now() - startedAt > beatMs) this.#heartbeat[this.#ownPause ? 'measure' : 'skip']();
      this.#ownPause = undefined;
      state.slots[SLOT.inOwnWork] = 0;
    }
  };

  #flush(next: AfterFlush): void {
    if (this.#watchdog.session === 'ended') return;
    this.#heartbeat.measure();
    this.#ownWork(() => {
      this.probes.each((probe) => probe.onFlush?.(next));
      this.#fallback?.flush();
      // A worker's end does not end the watchdog, which needs it only to explain a stall.
      this.#watchdog.flush(next, this.#watchdog.ownsWatchdog || this.#stillUnreported().length > 0);
      if (next === 'end' && !this.#fallback) this.#reportWithoutWatchdog(this.#stillUnreported());
    });
  }

  #stillUnreported(): Stall[] {
    return this.#unreported.filter(({ to }) => to > this.state.get(SLOT.reportedUntil));
  }

  #reportWithoutWatchdog(stalls: Stall[]): void {
    if (stalls.length === 0) return;
    const fallback = new Fallback(this.state, this.#subscribers, 'it did not answer in time');
    fallback.update();
    for (const stall of stalls) fallback.report(stall);
    fallback.flush();
  }

  #stop(): void {
    this.#heartbeat.stop();
    this.#removeExitHooks();
    this.#removeResumeHook?.();
    this.#watchdog.close();
    if (this.#watchdog.ownsWatchdog) setEnvironmentData(ENGINE, undefined);
    delete holder[Symbol.for(ENGINE)];
  }
}
