import { POOL_JOBS, WATCH_POOL } from '../messages.ts';
import { SLOT } from '../shared-state.ts';
import { PoolJobs } from './pool-jobs.ts';
import type { Probe, ProbeType } from './probe.ts';
import type { FollowedRequest } from './requests.ts';

const WATCH_MS = 60_000;

type PoolJobsProbe = Probe & { jobs: PoolJobs; currentRequest: () => FollowedRequest | null };

/** Tracks who uses the thread pool, for a minute after each time that the watchdog finds it full. */
export const poolJobsProbe: ProbeType<PoolJobsProbe> = {
  name: 'pool-jobs',
  start({ state, on, ownWork }) {
    const jobs = new PoolJobs(() => probe.currentRequest());
    on(WATCH_POOL, () => jobs.watchFor(WATCH_MS));
    on(POOL_JOBS, (wait) => ownWork(() => jobs.during(wait)));
    const probe: PoolJobsProbe = {
      jobs,
      currentRequest: () => null,
      onBeat(at) {
        jobs.tidy(at);
        state.slots[SLOT.poolUsed] ||= Number(jobs.hasSeenJob);
      },
      stop: () => jobs.stop(),
    };
    return probe;
  },
};
