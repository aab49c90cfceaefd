import type { Finding } from '../../../model/finding.ts';
import type { RouteTimes } from '../../account/messages.ts';
import type { ProcessInfo, Subscription } from '../../messages.ts';
import { type Beat, FLAG, type SharedState, SLOT } from '../../shared-state.ts';
import { guarded, say, warn } from '../../warn.ts';
import { summaryLine, takeSnapshot } from './snapshot.ts';
import { Status } from './status.ts';

/** The status port and the summary line, for as long as some monitor of the process asks for them. */
export class StatusServices {
  readonly #state: SharedState;
  readonly #process: ProcessInfo;
  #status: Status | undefined;
  #summary: NodeJS.Timeout | undefined;

  constructor(state: SharedState, process: ProcessInfo) {
    this.#state = state;
    this.#process = process;
  }

  /** The first monitor that asks for either decides its settings. */
  async serve(subscriptions: readonly Subscription[]): Promise<void> {
    const wanted = this.#process.launcher ? [] : subscriptions;
    this.#summarize(wanted.find(({ summaryMs }) => summaryMs)?.summaryMs);
    const settings = wanted.find(({ status }) => status)?.status;
    if (!settings) {
      this.#status?.close();
      this.#status = undefined;
    } else if (!this.#status) {
      this.#status = new Status(settings, this.#state, this.#process.cwd);
      await this.#status.port.open();
    }
    if (this.#status && wanted.some(({ status }) => status && status.port !== this.#status?.settings.port)) {
      warn('LOOPSCOPE_BAD_OPTION', 'A process has one status server, and the first port stays. Set it in one place.');
    }
    this.tick();
    this.#state.signal(FLAG.statusSettled);
  }

  tick(): void {
    this.#status?.tick();
    this.#state.slots[SLOT.statusPort] = this.#status?.port.port ?? 0;
  }

  beat(beat: Beat, { state }: { state: SharedState }): void {
    if (state === this.#state) this.#status?.beat(beat);
  }

  finding(finding: Finding): void {
    this.#status?.finding(finding);
  }

  routeTimes(times: RouteTimes[]): void {
    this.#status?.routeTimes(times);
  }

  #summarize(everyMs: number | undefined): void {
    if (everyMs) {
      this.#summary ??= setInterval(
        guarded(() => say(summaryLine(takeSnapshot(this.#state, null, everyMs)))),
        everyMs,
      );
    } else {
      clearInterval(this.#summary);
      this.#summary = undefined;
    }
  }
}
