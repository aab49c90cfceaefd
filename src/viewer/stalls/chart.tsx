import { useMemo } from 'preact/hooks';
import type { WindowColumns } from './data.ts';
import type { Range } from './time-range.ts';

export type Measure = {
  key: 'delayMs' | 'utilization' | 'poolWaitMs';
  name: string;
  format: (value: number) => string;
  /** The scale never tops out below this, so that a quiet stretch looks quiet. */
  leastTop: number;
  height: number;
};

/** Narrower columns blur into one another, and cost more to draw. */
const COLUMN_PIXELS = 3;

/** The highest value in each column, so that no spike is lost however far out the view is. NaN where nothing was measured. */
function highestPerColumn(
  windows: WindowColumns,
  key: Measure['key'],
  { from, to }: Range,
  count: number,
): Float64Array {
  const columns = new Float64Array(count).fill(Number.NaN);
  const perMs = count / (to - from);
  windows[key].forEach((value, index) => {
    const start = (windows.startMs[index]! - from) * perMs;
    const end = start + windows.durationMs[index]! * perMs;
    if (value === null || end < 0) return;
    const last = Math.min(count, Math.max(Math.round(end), Math.round(start) + 1));
    for (let x = Math.max(0, Math.round(start)); x < last; x++) if (!(columns[x]! >= value)) columns[x] = value;
  });
  return columns;
}

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * power >= value)! * power;
}

type ChartProps = { windows: WindowColumns; measure: Measure; range: Range; width: number; thresholdMs?: number };

function Drawing({ windows, measure, range, width, thresholdMs }: ChartProps) {
  const { height } = measure;
  const columns = highestPerColumn(windows, measure.key, range, Math.ceil(width / COLUMN_PIXELS));
  const edge = (column: number) => Math.round((column * width) / columns.length);
  const measured = columns.filter((value) => value >= 0);
  const highest = Math.max(0, ...measured);
  const top = roundUp(Math.max(highest, measure.leastTop, thresholdMs ?? 0));
  const y = (value: number) => Math.round(height - 1 - (value / top) * (height - 2));
  let [line, area] = ['', ''];
  for (let x = 0; x < columns.length; ) {
    const [start, value] = [x, columns[x]!];
    do x++;
    while (columns[x] === value);
    if (Number.isNaN(value)) continue;
    const [opens, closes] = [!(columns[start - 1]! >= 0), !(columns[x]! >= 0)];
    line += `${opens ? `M${edge(start)} ` : 'V'}${y(value)}H${edge(x)}`;
    area += `${opens ? `M${edge(start)} ${height}` : ''}V${y(value)}H${edge(x)}${closes ? `V${height}z` : ''}`;
  }
  const summary = measured.length > 0 ? `peak ${measure.format(highest)}` : 'not measured';
  return (
    <div class={`chart ${measure.key}`}>
      <p class="chart-name">
        <b>{measure.name}</b> <span class="muted">{summary}</span>
        {measured.length > 0 && (
          <span class="muted scale">
            {thresholdMs !== undefined && `dashed: the threshold; `}scale 0 to {measure.format(top)}
          </span>
        )}
      </p>
      {measured.length > 0 && (
        <svg width={width} height={height} aria-hidden="true">
          <path class="area" d={area} />
          <path class="trace" d={line} />
          {thresholdMs !== undefined && <path class="threshold" d={`M0 ${y(thresholdMs)}H${width}`} />}
        </svg>
      )}
    </div>
  );
}

/** Drawn again only for another view, not for each move of the pointer. */
export const Chart = (props: ChartProps) =>
  useMemo(() => <Drawing {...props} />, [props.windows, props.range, props.width]);
