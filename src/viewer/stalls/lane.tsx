import type { FindingKind } from '../../model/finding.ts';
import { KINDS } from './kinds.tsx';
import type { Stall } from './report.ts';
import type { Range } from './time-range.ts';

const HEIGHT = 34;
const GLYPH_ROOM = 11;
const LABEL_ROOM = 28;

type LaneProps = { stalls: Stall[]; selected: Stall | undefined; range: Range; width: number };

/** One thread's stalls: a bar for as long as each lasted, under the shape of its kind and the rank of its cause. */
export function Lane({ stalls, selected, range, width }: LaneProps) {
  const x = (ms: number) => Math.round(Math.min(Math.max((ms - range.from) / (range.to - range.from), 0), 1) * width);
  const span = ({ startMs, durationMs }: Stall) =>
    [x(startMs), Math.max(x(startMs + durationMs), x(startMs) + 2)] as const;
  const visible = stalls.filter(({ startMs, durationMs }) => startMs <= range.to && startMs + durationMs >= range.from);
  const marked: { at: number; kind: FindingKind; rank: number }[] = [];
  let bars = '';
  let covered = -1;
  for (const stall of visible) {
    const [left, right] = span(stall);
    if (right > covered) bars += `M${left} 22H${right}v10H${left}z`;
    covered = Math.max(covered, right);
    const at = Math.min(left + 5, width - 6);
    if (at - (marked.at(-1)?.at ?? -GLYPH_ROOM) >= GLYPH_ROOM) marked.push({ at, kind: stall.kind, rank: stall.rank });
  }
  const frame = selected && visible.includes(selected) && span(selected);
  return (
    <svg class="lane" width={width} height={HEIGHT} aria-hidden="true">
      {frame && <rect x={frame[0] - 3} y="1" width={Math.max(frame[1] - frame[0], 10) + 6} height={HEIGHT} rx="3" />}
      <path class="bars" d={bars} />
      <path d={marked.map(({ at, kind }) => `M${at} 12${KINDS[kind].shape}`).join('')} />
      {marked.map(
        ({ at, rank }, index) =>
          (marked[index + 1]?.at ?? width) - at >= LABEL_ROOM && (
            <text key={at} x={at + 9} y="16">
              {rank}
            </text>
          ),
      )}
    </svg>
  );
}
