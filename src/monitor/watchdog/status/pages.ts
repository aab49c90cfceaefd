import { now } from '../../clock.ts';
import type { StatusSettings } from '../../messages.ts';
import { STATS_WINDOW_MS } from '../../stats.ts';
import type { GroupState } from './group-state.ts';
import { combine, describe, withoutPrimaries } from './health.ts';
import { whyNotLive, whyNotReady, withoutHelpers } from './probes.ts';
import { PROMETHEUS_TYPE, prometheusText } from './prometheus.ts';
import type { Snapshot } from './report.ts';
import { type Page, type Pages, textPage } from './server.ts';

const verdict = (problem: string | undefined) => (problem ? textPage(503, problem) : textPage(200, 'ok'));

/** @param own reads this process afresh; the others have reported to `group` */
export function statusPages(settings: StatusSettings, group: GroupState, own: () => Snapshot): Pages {
  const all = () => [own(), ...group.processes(now())];

  // Always 200: a balancer that reads this page must not drop a server for one stall.
  function health(): Page {
    const processes = withoutHelpers(all());
    const each = processes.length > 1 && {
      processes: processes.map((one) => ({ pid: one.pid, ...describe(combine([one])) })),
    };
    const body = { ...describe(combine(processes)), windowMs: STATS_WINDOW_MS, ...each };
    return { status: 200, type: 'application/json', body: `${JSON.stringify(body)}\n` };
  }

  function metrics(): Page {
    const processes = withoutHelpers(all());
    return {
      status: 200,
      type: PROMETHEUS_TYPE,
      body: prometheusText(combine(processes), withoutPrimaries(processes).length, group.totals),
    };
  }

  function ready(): Page {
    const processes = all();
    group.remember(processes);
    return verdict(whyNotReady(processes, group, settings));
  }

  return new Map([
    ['/health', health],
    ['/live', () => verdict(whyNotLive(all(), settings))],
    ['/ready', ready],
    ['/metrics', metrics],
  ]);
}
