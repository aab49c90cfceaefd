import { useMemo } from 'preact/hooks';
import { KINDS } from './kinds.tsx';
import type { Stall } from './report.ts';
import type { Range } from './time-range.ts';

const HEIGHT = 34;
const GLYPH_WIDTH = 12;
const DIGIT_WIDTH = 8;

type LaneProps = { stalls: Stall[]; selected: Stall | undefined; range: Range; width: number };

function layOut({ stalls, selected, range, width }: LaneProps) {
  const x = (ms: number) => Math.round(Math.min(Math.max((ms - range.from) / (range.to - range.from), 0), 1) * width);
  const spans = stalls
    .filter(({ startMs, durationMs }) => startMs <= range.to && startMs + durationMs >= range.from)
    .map((stall) => ({
      stall,
      left: x(stall.startMs),
      right: Math.max(x(stall.startMs + stall.durationMs), x(stall.startMs) + 2),
    }));
  let bars = '';
  let covered = -1;
  for (const { left, right } of spans) {
    if (right > covered) bars += `M${left} 22H${right}v10H${left}z`;
    covered = Math.max(covered, right);
  }
  // Where marks would overlap, the selected stall keeps its own, and then the longest do.
  const weight = ({ stall }: { stall: Stall }) => (stall === selected ? Number.MAX_VALUE : stall.durationMs);
  const taken = new Uint8Array(width);
  const marks = spans
    .sort((a, b) => weight(b) - weight(a))
    .flatMap((span) => {
      const room = GLYPH_WIDTH + DIGIT_WIDTH * String(span.stall.rank).length + 6;
      const at = Math.min(span.left, width - room);
      if (taken[at] || taken[at + room - 1] || taken[at + (room >> 1)]) return [];
      taken.fill(1, at, at + room);
      return { ...span, at, room };
    });
  return { bars, marks };
}

/** One thread's stalls: a bar for as long as each lasted, under the shape of its kind and the rank of its cause. */
export function Lane(props: LaneProps) {
  const { stalls, selected, range, width } = props;
  const { bars, marks } = useMemo(() => layOut(props), [stalls, selected, range, width]);
  const frame = marks.find(({ stall }) => stall === selected);
  return (
    <svg class="lane" width={width} height={HEIGHT} aria-hidden="true">
      {frame && (
        <rect
          x={frame.at - 4}
          y="1"
          width={Math.max(frame.right - frame.at + 8, frame.room + 2)}
          height={HEIGHT}
          rx="3"
        />
      )}
      <path class="bars" d={bars} />
      <path d={marks.map(({ at, stall }) => `M${at + 5} 12${KINDS[stall.kind].shape}`).join('')} />
      {marks.map(({ at, stall }) => (
        <text key={at} x={at + GLYPH_WIDTH + 1} y="16">
          {stall.rank}
        </text>
      ))}
    </svg>
  );
}
