import { DelayTally } from '../../../model/delay.ts';
import type { Finding } from '../../../model/finding.ts';
import type { RouteTimes } from '../../account/messages.ts';
import { now } from '../../clock.ts';
import type { StatusSettings } from '../../messages.ts';
import { type Beat, type SharedState, SLOT } from '../../shared-state.ts';
import { blockedMs } from '../../stats.ts';
import { labelsOf } from './labels.ts';
import { StatusPort } from './port.ts';
import { takeSnapshot } from './snapshot.ts';

/** A member of a process group also reports whenever a stall begins or ends. */
const REPORT_EVERY_MS = 500;
const MAX_ONGOING = 1000;

/** Turns what the watchdog sees of one process into reports for the status port. */
export class Status {
  readonly port: StatusPort;
  readonly settings: StatusSettings;
  readonly #state: SharedState;
  readonly #cwd: string;
  /** Time already counted for stalls that were reported while still going on. */
  readonly #countedMs = new Map<string, number>();
  #delays = new DelayTally();
  #shed: number;
  #reported = { at: 0, blocked: false, serving: 0 };

  constructor(settings: StatusSettings, state: SharedState, cwd: string) {
    this.settings = settings;
    this.#state = state;
    this.#cwd = cwd;
    this.#shed = state.get(SLOT.shed);
    this.port = new StatusPort(settings, () => {
      this.#reportTotals();
      return takeSnapshot(state, settings.primaryPid);
    });
  }

  beat({ lateMs, periodMs }: Beat): void {
    if (lateMs >= 0) this.#delays.recordGap(lateMs, periodMs);
  }

  finding(finding: Finding): void {
    // Inside a native call the line is only known at the end, and the whole stall should go to it.
    if (finding.ongoing && !finding.culprit) return;
    const countedMs = this.#countedMs.get(finding.id);
    const ms = Math.max(0, finding.durationMs - (countedMs ?? 0));
    this.#countedMs.delete(finding.id);
    if (finding.ongoing) {
      if (this.#countedMs.size >= MAX_ONGOING) this.#countedMs.clear();
      this.#countedMs.set(finding.id, finding.durationMs);
    }
    this.port.report({
      type: 'stall',
      labels: labelsOf(finding, this.#cwd),
      count: countedMs === undefined ? 1 : 0,
      ms,
    });
  }

  routeTimes(times: RouteTimes[]): void {
    for (const route of times) this.port.report({ type: 'route', times: route });
  }

  tick(): void {
    if (!this.port.isMember) return;
    const next = { at: now(), blocked: blockedMs(this.#state) > 0, serving: this.#state.get(SLOT.serving) };
    const last = this.#reported;
    if (next.at - last.at < REPORT_EVERY_MS && next.blocked === last.blocked && next.serving === last.serving) return;
    this.#reported = next;
    this.#reportTotals();
    this.port.report({ type: 'snapshot', snapshot: takeSnapshot(this.#state, this.settings.primaryPid) });
  }

  close(): void {
    this.#reportTotals();
    this.port.close();
  }

  #reportTotals(): void {
    this.port.report({ type: 'delay', delay: this.#delays.read() });
    this.#delays = new DelayTally();
    const count = this.#state.get(SLOT.shed) - this.#shed;
    this.#shed += count;
    if (count > 0) this.port.report({ type: 'shed', count });
  }
}
