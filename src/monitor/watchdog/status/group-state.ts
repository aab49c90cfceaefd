import type { ProcessReport, Snapshot } from './report.ts';
import { Totals } from './totals.ts';

/** A process that has said nothing for this long is frozen, watchdog and all. */
const SILENT_MS = 3000;

/** What the holder of the port knows about the other processes, and the totals of them all. */
export class GroupState {
  readonly totals = new Totals();
  readonly primaries = new Set<number>();
  /** Whether any process has listened, and whether the group has been ready with no server. */
  hasServed = false;
  hasWorked = false;
  readonly #members = new Map<object, { snapshot: Snapshot; at: number }>();

  receive(member: object, report: ProcessReport, now: number): void {
    if (report.type !== 'snapshot') return this.totals.add(report, now);
    const { snapshot } = report;
    this.#members.set(member, { snapshot, at: now });
    if (snapshot.primaryPid) this.primaries.add(snapshot.primaryPid);
  }

  remember(processes: readonly Snapshot[]): void {
    const states = new Set(processes.filter(({ pid }) => !this.primaries.has(pid)).map(({ serving }) => serving));
    this.hasServed ||= states.has('listening') || states.has('closing');
    this.hasWorked ||= states.has('working') && !states.has('starting');
  }

  leave(member: object): void {
    this.#members.delete(member);
  }

  processes(now: number): Snapshot[] {
    return Array.from(this.#members.values(), ({ snapshot, at }) => {
      const ageMs = now - at;
      return snapshot.blockedMs > 0 || ageMs > SILENT_MS
        ? { ...snapshot, blockedMs: snapshot.blockedMs + ageMs }
        : snapshot;
    });
  }
}
