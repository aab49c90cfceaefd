import { ORIGIN } from '../account/messages.ts';
import { CallbackTracker } from './callback-tracker.ts';
import { Origins } from './origins.ts';
import { poolJobsProbe } from './pool-jobs-probe.ts';
import type { Probe, ProbeType } from './probe.ts';
import { RequestWatch } from './request-watch.ts';

/** Hears of each request and label, and says which of them had a part in a stall. */
export const requestProbe: ProbeType<Probe & { requests: RequestWatch }> = {
  name: 'requests',
  start({ state, watchdog }) {
    // Each is sent at once, as the thread may be stuck by the time that the watchdog needs it.
    const origins = new Origins(({ id, stack }) => watchdog.send(ORIGIN, { id, stack }));
    const requests = new RequestWatch(state, origins);
    return {
      requests,
      onStall: (stall) => requests.onStall(stall),
      onBeat: (at) => requests.onBeat(at),
      stop: () => requests.stop(),
    };
  },
};

/** Follows every callback, for as long as anything needs that. */
export const trackerProbe: ProbeType<Probe & { tracker: CallbackTracker }> = {
  name: 'callback-tracker',
  start({ state, probes }) {
    const { requests } = probes.acquire(requestProbe);
    const pool = probes.acquire(poolJobsProbe);
    const tracker = new CallbackTracker(state, requests);
    requests.tracker = tracker;
    pool.currentRequest = () => tracker.request;
    return {
      tracker,
      onStall(stall) {
        tracker.cut();
        stall.followed = tracker.timer.take(stall.to);
      },
      onBeat: (at) => tracker.tidy(at),
      afterOwnWork: () => tracker.discard(),
      stop() {
        tracker.stop();
        requests.tracker = undefined;
        pool.currentRequest = () => null;
        probes.release(poolJobsProbe);
        probes.release(requestProbe);
      },
    };
  },
};

/** Follows callbacks, and the thread pool's jobs with them, from start to end. */
export const followingProbe: ProbeType = {
  name: 'following',
  start({ probes }) {
    const { tracker } = probes.acquire(trackerProbe);
    const { jobs } = probes.acquire(poolJobsProbe);
    tracker.poolJobs = jobs;
    jobs.watchAlways();
    return {
      stop() {
        tracker.poolJobs = undefined;
        jobs.stop();
        probes.release(poolJobsProbe);
        probes.release(trackerProbe);
      },
    };
  },
};
