import { now } from '../../clock.ts';
import type { StatusSettings } from '../../messages.ts';
import { STATS_WINDOW_MS } from '../../stats.ts';
import type { Board } from './board.ts';
import { combine, describe, whyNotLive, whyNotReady, withoutHelpers, withoutPrimaries } from './health.ts';
import { PROMETHEUS_TYPE, prometheusText } from './prometheus.ts';
import type { Snapshot } from './report.ts';
import { type Page, type Pages, textPage } from './server.ts';

const verdict = (problem: string | undefined) => (problem ? textPage(503, problem) : textPage(200, 'ok'));

/** @param own reads this process afresh; the others are on the board */
export function statusPages(settings: StatusSettings, board: Board, own: () => Snapshot): Pages {
  const all = () => [own(), ...board.processes(now())];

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
      body: prometheusText(combine(processes), withoutPrimaries(processes).length, board.totals),
    };
  }

  return new Map([
    ['/health', health],
    ['/live', () => verdict(whyNotLive(withoutHelpers(all()), settings.liveMaxBlockedMs))],
    ['/ready', () => verdict(whyNotReady(all(), board.primaries, settings.readyMaxDelayMs))],
    ['/metrics', metrics],
  ]);
}
