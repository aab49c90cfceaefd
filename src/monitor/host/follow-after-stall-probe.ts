import { FOLLOW_FOR } from '../account/messages.ts';
import { now } from '../clock.ts';
import { FollowingWindows } from './following-windows.ts';
import { FEW_REQUESTS_PER_MS, LoadMeter, RATE_WINDOW_MS } from './load-meter.ts';
import type { Probe, ProbeContext, ProbeType } from './probe.ts';
import { requestProbe, trackerProbe } from './request-probe.ts';
import type { RequestWatch } from './request-watch.ts';
import type { FollowedRequest } from './requests.ts';

/** Below this, following takes no throughput that a server would miss. */
const BUSY_UTILIZATION = 0.3;

class FollowAfterStall implements Probe {
  readonly #context: ProbeContext;
  readonly #requests: RequestWatch;
  readonly #load: LoadMeter;
  #until = 0;
  #windows: FollowingWindows | undefined;
  #isFollowing = false;
  #isBusy = false;

  constructor(context: ProbeContext) {
    this.#context = context;
    this.#requests = context.probes.acquire(requestProbe).requests;
    this.#load = new LoadMeter(this.#requests);
    context.on(FOLLOW_FOR, (ms) => {
      this.#until = Math.max(this.#until, now() + ms);
      this.#update(now());
    });
  }

  onBeat(at: number): void {
    if (at - this.#load.readAt >= RATE_WINDOW_MS) {
      const { requestsPerMs, utilization } = this.#load.read(at);
      this.#isBusy = requestsPerMs > FEW_REQUESTS_PER_MS && utilization > BUSY_UTILIZATION;
    }
    if (this.#until > 0) this.#update(at);
  }

  stop(): void {
    this.#requests.onStart = undefined;
    this.#follow(false);
    this.#context.probes.release(requestProbe);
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
