import { useMemo } from 'preact/hooks';
import type { CountedStalls } from './data.ts';
import { KINDS } from './kinds.tsx';
import type { RankedStall } from './report.ts';
import type { Range } from './time-range.ts';

const HEIGHT = 34;
const BAR_TOP = 22;
const CLICK_PIXELS = 24;
const GLYPH_WIDTH = 13;
const DIGIT_WIDTH = 8;

/** In pixels: the stall's bar runs from `left` to `right`, and its label takes `room` from `at`. */
type Mark = { stall: RankedStall; left: number; right: number; at: number; room: number };

function barOf({ startMs, durationMs }: RankedStall | CountedStalls, { from, to }: Range, width: number) {
  if (startMs > to || startMs + durationMs < from) return undefined;
  const x = (ms: number) => Math.round(Math.min(Math.max((ms - from) / (to - from), 0), 1) * width);
  return { left: x(startMs), right: Math.max(x(startMs + durationMs), x(startMs) + 2) };
}

function markOf(stall: RankedStall, range: Range, width: number): Mark | undefined {
  const bar = barOf(stall, range, width);
  const room = GLYPH_WIDTH + DIGIT_WIDTH * String(stall.rank).length + 5;
  return bar && { stall, ...bar, at: Math.min(bar.left, width - room), room };
}

/** Joins the bars that touch. They come in order from left to right. */
function runsOf(bars: { left: number; right: number }[]) {
  const runs: typeof bars = [];
  for (const { left, right } of bars) {
    const last = runs.at(-1);
    if (last && left <= last.right) last.right = Math.max(last.right, right);
    else runs.push({ left, right });
  }
  return runs;
}

/** Every stall has a bar. Where labels would overlap, the longest stall keeps its own. */
function layOut(stalls: RankedStall[], range: Range, width: number): { bars: string; labelled: Mark[] } {
  const marks = stalls.flatMap((stall) => markOf(stall, range, width) ?? []);
  const runs = runsOf(marks);
  const taken = new Uint8Array(width);
  const labelled: Mark[] = [];
  for (const mark of marks.sort((a, b) => b.stall.durationMs - a.stall.durationMs)) {
    if (taken.subarray(mark.at, mark.at + mark.room).includes(1)) continue;
    taken.fill(1, mark.at, mark.at + mark.room);
    labelled.push(mark);
  }
  return { bars: runs.map(({ left, right }) => `M${left} ${BAR_TOP}H${right}v10H${left}z`).join(''), labelled };
}

/** The stall that a click at `x`, `y` means: the one whose label is there, or else the nearest bar. */
export function stallAt(
  stalls: RankedStall[],
  range: Range,
  width: number,
  x: number,
  y: number,
): RankedStall | undefined {
  const label = layOut(stalls, range, width).labelled.find(({ at, room }) => x >= at && x < at + room);
  if (label && y < BAR_TOP - 2) return label.stall;
  const distance = ({ left, right }: Mark) => Math.max(left - x, x - right, 0);
  return stalls
    .flatMap((stall) => markOf(stall, range, width) ?? [])
    .filter((mark) => distance(mark) <= CLICK_PIXELS)
    .sort((a, b) => distance(a) - distance(b) || a.stall.durationMs - b.stall.durationMs)[0]?.stall;
}

type LaneProps = {
  stalls: RankedStall[];
  counted: CountedStalls[] | undefined;
  selected: RankedStall | undefined;
  range: Range;
  width: number;
};

/** One thread's stalls: a bar for as long as each lasted, under the shape of its kind and the rank of its cause. */
export function Lane({ stalls, counted, selected, range, width }: LaneProps) {
  const { bars, labelled } = useMemo(() => layOut(stalls, range, width), [stalls, range, width]);
  const picked = selected && markOf(selected, range, width);
  return useMemo(() => {
    const shown = picked
      ? [...labelled.filter(({ at, room }) => at >= picked.at + picked.room || at + room <= picked.at), picked]
      : labelled;
    const dashes = runsOf(
      (counted ?? []).flatMap((each) => barOf(each, range, width) ?? []).sort((a, b) => a.left - b.left),
    );
    return (
      <svg class="lane" width={width} height={HEIGHT} aria-hidden="true">
        {picked && (
          <rect
            x={picked.at - 4}
            y="1"
            width={Math.max(picked.right - picked.at + 8, picked.room + 2)}
            height={HEIGHT}
            rx="3"
          />
        )}
        <path class="counted" d={dashes.map(({ left, right }) => `M${left} ${BAR_TOP + 5}H${right}`).join('')} />
        <path class="bars" d={bars} />
        <path d={shown.map(({ at, stall }) => `M${at + 5} 12${KINDS[stall.kind].shape}`).join('')} />
        {shown.map(({ at, stall }) => (
          <text key={at} x={at + GLYPH_WIDTH} y="16">
            {stall.rank}
          </text>
        ))}
      </svg>
    );
  }, [labelled, counted, selected]);
}
