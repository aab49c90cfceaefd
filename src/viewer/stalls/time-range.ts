/** Milliseconds since the recording began. */
export type Range = { from: number; to: number };

const SHORTEST_MS = 20;
const SECOND = 1000;
const TICK_STEPS = [
  ...[1, 10, 100].flatMap((ms) => [ms, 2 * ms, 5 * ms]),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * SECOND),
  ...[1, 2, 3, 6, 12, 24].map((hours) => hours * 3600 * SECOND),
];

/** The nearest range of the same length that lies inside `whole`. */
export function fit({ from, to }: Range, whole: Range): Range {
  const length = Math.min(Math.max(to - from, SHORTEST_MS), whole.to - whole.from);
  const start = Math.max(whole.from, Math.min((from + to - length) / 2, whole.to - length));
  return { from: start, to: start + length };
}

/** Scales a range, keeping the moment `around` where it is on the screen. */
export const scale = ({ from, to }: Range, factor: number, around: number): Range => ({
  from: around - (around - from) * factor,
  to: around + (to - around) * factor,
});

export const shift = ({ from, to }: Range, ms: number): Range => ({ from: from + ms, to: to + ms });

/** `12.5 s`, `3:20` or `1:03:20`, as exact as `stepMs` needs. */
export function formatOffset(ms: number, stepMs: number, wholeMs: number): string {
  const digits = Math.max(0, Math.ceil(3 - Math.log10(stepMs)));
  const seconds = Number((ms / SECOND).toFixed(digits));
  if (wholeMs < 120 * SECOND) return `${seconds.toFixed(digits)} s`;
  const minutes = Math.floor(seconds / 60);
  const rest = (seconds % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, '0');
  if (wholeMs < 3600 * SECOND) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}:${rest}`;
}

/** Round moments inside a range, at most `count` of them. */
export function ticksOf({ from, to }: Range, count: number): { stepMs: number; moments: number[] } {
  const least = (to - from) / count;
  const day = TICK_STEPS.at(-1)!;
  const stepMs = TICK_STEPS.find((step) => step >= least) ?? Math.ceil(least / day) * day;
  const moments: number[] = [];
  for (let ms = Math.ceil(from / stepMs) * stepMs; ms <= to; ms += stepMs) moments.push(ms);
  return { stepMs, moments };
}
