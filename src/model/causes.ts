import type { Finding, Place } from './finding.ts';
import type { Repeats } from './recording.ts';

/** Stalls that share a culprit. */
export type Cause = {
  key: string;
  /** The longest stall, which speaks for the rest. */
  worst: Finding;
  findings: Finding[];
  /** These three include repeats that were only counted. */
  count: number;
  totalMs: number;
  maxMs: number;
};

const position = (place: Place | null) => (place ? `${place.file}:${place.line}` : '');

/** The line that a stall is charged to: the application's, wherever one is known. */
export const causePlace = ({ caller, culprit }: Pick<Finding, 'caller' | 'culprit'>): Place | null => caller ?? culprit;

/** Work inside a dependency is one cause for each application line that asks for it, wherever the samples fell. */
export function causeKey(finding: Finding): string {
  const where = position(causePlace(finding));
  return [finding.kind, where, isApart(finding), finding.expected].join('|');
}

/** Start-up and launchers delay no request, so they are listed apart. */
export const isApart = (finding: Finding): boolean =>
  finding.phase === 'main' || finding.startUp === true || finding.launcher;

/** Groups findings by cause, most time lost first. */
export function rankCauses(findings: readonly Finding[], repeats: readonly Repeats[] = []): Cause[] {
  const causes = new Map<string, Cause>();
  const causeOfId = new Map<string, Cause>();
  for (const finding of findings) {
    const key = causeKey(finding);
    const cause = causes.get(key) ?? { key, worst: finding, findings: [], count: 0, totalMs: 0, maxMs: 0 };
    causes.set(key, cause);
    causeOfId.set(finding.id, cause);
    cause.findings.push(finding);
    if (finding.durationMs > cause.worst.durationMs) cause.worst = finding;
    add(cause, { count: 1, totalMs: finding.durationMs, maxMs: finding.durationMs });
  }
  for (const repeat of repeats) {
    const cause = causeOfId.get(repeat.of);
    if (cause) add(cause, repeat);
  }
  return [...causes.values()].sort((a, b) => b.totalMs - a.totalMs);
}

function add(cause: Cause, more: Pick<Cause, 'count' | 'totalMs' | 'maxMs'>): void {
  cause.count += more.count;
  cause.totalMs += more.totalMs;
  cause.maxMs = Math.max(cause.maxMs, more.maxMs);
}
