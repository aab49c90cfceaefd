import { accountProbe, wholeAccountProbe } from '../account/account-probe.ts';
import { type Settings, SOURCE_MAPS } from '../messages.ts';
import { attachProbe } from '../pending/attach-probe.ts';
import { pendingProbe } from '../pending/pending-probe.ts';
import { consoleProbe } from './console-probe.ts';
import { expectedStallsProbe } from './expected-stalls.ts';
import { followAfterStallProbe } from './follow-after-stall-probe.ts';
import { listenProbe } from './listen-probe.ts';
import { outputProbe } from './output-probe.ts';
import { poolJobsProbe } from './pool-jobs-probe.ts';
import { poolUseProbe } from './pool-use-probe.ts';
import type { Probe, ProbeType } from './probe.ts';
import { followingProbe, requestProbe } from './request-probe.ts';
import { heapProbe, threadTimeProbe } from './resource-probe.ts';
import { samplerProbe } from './sampler-probe.ts';
import { keepMapsUnderJest, sourceMapsInMemory } from './script-maps.ts';
import { Serving } from './serving.ts';

export const servingProbe: ProbeType<Probe & { serving: Serving }> = {
  name: 'serving',
  start({ state, ownWork }) {
    const serving = ownWork(() => new Serving(state));
    return { serving, onBeat: () => serving.beat(), stop: () => serving.stop() };
  },
};

const sourceMapsProbe: ProbeType = {
  name: 'source-maps',
  start({ settings, on, ownWork }) {
    // The debugger slows its host and keeps its scripts, so production never asks it.
    const mayUseDebugger = settings.underRun && !settings.noSampler;
    if (mayUseDebugger) ownWork(keepMapsUnderJest);
    on(SOURCE_MAPS, (scripts) => ownWork(() => sourceMapsInMemory(scripts, mayUseDebugger), 'to read source maps'));
    return {};
  },
};

export type ProbeNeeds = Pick<Settings, 'follow' | 'underRun'> & { servesStatus: boolean };

/** The probes that one monitor needs on its thread. */
export function probesFor({ follow, underRun, servesStatus }: ProbeNeeds): ProbeType[] {
  return [
    outputProbe,
    consoleProbe,
    heapProbe,
    samplerProbe,
    threadTimeProbe,
    listenProbe,
    poolUseProbe,
    sourceMapsProbe,
    expectedStallsProbe,
    poolJobsProbe,
    requestProbe,
    ...(follow ? [followingProbe, wholeAccountProbe] : [followAfterStallProbe, accountProbe]),
    ...(underRun ? [pendingProbe] : []),
    attachProbe,
    ...(servesStatus ? [servingProbe] : []),
  ];
}
