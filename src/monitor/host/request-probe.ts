import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { now } from '../clock.ts';
import { SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { Follower } from './follower.ts';
import { poolJobsProbe } from './pool-jobs-probe.ts';
import type { Probe, ProbeType } from './probe.ts';
import { OpenRequests, REQUEST_START, type RequestStart } from './requests.ts';

/** Hears of each request, and lists those that were open during a stall. */
export const requestProbe: ProbeType = {
  name: 'requests',
  start({ state, probes }) {
    const open = new OpenRequests();
    const onRequest = guarded((message: unknown) => {
      const follower = probes.find(followingProbe)?.follower;
      if (follower) follower.requestStarted(message as RequestStart);
      else open.add((message as RequestStart).response, state.lateMs(now()) > state.get(SLOT.beatMs));
      state.slots[SLOT.entryLoading] = state.slots[SLOT.startingUp] = 0;
    });
    subscribe(REQUEST_START, onRequest);
    return {
      onStall(stall) {
        stall.inFlight = open.labels();
      },
      onBeat: () => open.forgetFinished(),
      stop: () => unsubscribe(REQUEST_START, onRequest),
    };
  },
};

/** Follows every callback to its phase, its queue and the request that it serves. */
export const followingProbe: ProbeType<Probe & { follower: Follower }> = {
  name: 'following',
  start({ state, probes }) {
    const pool = probes.acquire(poolJobsProbe);
    const follower = new Follower(state, pool.jobs);
    pool.currentRequest = () => follower.timer.request;
    pool.jobs.watchAlways();
    return {
      follower,
      onStall(stall) {
        stall.followed = follower.timer.take(stall.to);
      },
      onBeat(at) {
        follower.timer.forget();
        follower.tidy(at);
      },
      afterOwnWork: () => follower.timer.discard(),
      stop() {
        follower.stop();
        pool.jobs.stop();
        pool.currentRequest = () => null;
        probes.release(poolJobsProbe);
      },
    };
  },
};
