import { performance } from 'node:perf_hooks';
import { FOLLOW_FOR } from '../account/messages.ts';
import { now } from '../clock.ts';
import { FollowingWindows } from './following-windows.ts';
import type { Probe, ProbeContext, ProbeType } from './probe.ts';
import { requestProbe, trackerProbe } from './request-probe.ts';
import type { RequestWatch } from './request-watch.ts';
import type { FollowedRequest } from './requests.ts';

/** Below either of these, following takes no throughput that a server would miss. */
const BUSY_REQUESTS_PER_MS = 0.2;
const BUSY_UTILIZATION = 0.3;
const LOAD_WINDOW_MS = 500;

class FollowAfterStall implements Probe {
  readonly #context: ProbeContext;
  readonly #requests: RequestWatch;
  #until = 0;
  #windows: FollowingWindows | undefined;
  #isFollowing = false;
  #isBusy = false;
  #load = { at: now(), idleMs: performance.nodeTiming.idleTime, requests: 0 };

  constructor(context: ProbeContext) {
    this.#context = context;
    this.#requests = context.probes.acquire(requestProbe).requests;
    context.on(FOLLOW_FOR, (ms) => {
      this.#until = Math.max(this.#until, now() + ms);
      this.#update(now());
    });
  }

  onBeat(at: number): void {
    if (at - this.#load.at >= LOAD_WINDOW_MS) this.#measureLoad(at);
    if (this.#until > 0) this.#update(at);
  }

  stop(): void {
    this.#requests.onStart = undefined;
    this.#follow(false);
    this.#context.probes.release(requestProbe);
  }

  #measureLoad(at: number): void {
    const before = this.#load;
    const load = (this.#load = { at, idleMs: performance.nodeTiming.idleTime, requests: this.#requests.count });
    const ms = at - before.at;
    this.#isBusy =
      (load.requests - before.requests) / ms > BUSY_REQUESTS_PER_MS &&
      1 - (load.idleMs - before.idleMs) / ms > BUSY_UTILIZATION;
  }

  #update(at: number): void {
    if (at > this.#until) this.#until = 0;
    const isInSpell = this.#until > 0;
    this.#windows = isInSpell && this.#isBusy ? (this.#windows ?? new FollowingWindows(at)) : undefined;
    this.#requests.onStart = this.#windows && this.#onStart;
    this.#follow(this.#windows?.isOpenAt(at) ?? isInSpell);
  }

  readonly #onStart = (request: FollowedRequest): void => {
    const hasStalled = this.#requests.budget.wants(request.kind, request.startedAt);
    if (!this.#windows?.admits(request, hasStalled)) return;
    const wasOff = !this.#requests.tracker;
    this.#follow(true);
    if (wasOff && request.response) this.#requests.tracker?.joinRunningCallback();
  };

  #follow(isWanted: boolean): void {
    if (isWanted === this.#isFollowing) return;
    this.#isFollowing = isWanted;
    if (isWanted) this.#context.probes.acquire(trackerProbe);
    else this.#context.probes.release(trackerProbe);
  }
}

/** Follows callbacks for a while, when the watchdog finds that a repeat of a stall would be better explained. */
export const followAfterStallProbe: ProbeType = {
  name: 'follow-after-stall',
  start: (context) => new FollowAfterStall(context),
};
