import { formatMs } from '../../model/format.ts';
import { describeHolder, describePart } from '../../model/route-words.ts';
import type { SlowRequest } from '../../model/routes.ts';

const MAX_ROWS = 8;
const SMALLEST_SHARE = 0.01;

type Bar = { fromMs: number; ms: number; name: string; style: string };
type Row = { name: string; ms: number; bars: Bar[] };

/** Bars with one name share a row. The largest rows are kept, in the order in which they begin. */
function rowsOf(bars: Bar[], totalMs: number): Row[] {
  const rows = new Map<string, Row>();
  for (const bar of bars) {
    const row = rows.get(bar.name) ?? { name: bar.name, ms: 0, bars: [] };
    row.ms += bar.ms;
    row.bars.push(bar);
    rows.set(bar.name, row);
  }
  const largest = [...rows.values()].sort((a, b) => b.ms - a.ms).slice(0, MAX_ROWS);
  const shown = [...rows.values()].filter((row) => largest.includes(row) && row.ms >= totalMs * SMALLEST_SHARE);
  const rest = [...rows.values()].filter((row) => !shown.includes(row));
  const restMs = rest.reduce((ms, row) => ms + row.ms, 0);
  if (restMs < totalMs * SMALLEST_SHARE) return shown;
  return [...shown, { name: 'everything else', ms: restMs, bars: rest.flatMap((row) => row.bars) }];
}

function Rows({ bars, totalMs }: { bars: Bar[]; totalMs: number }) {
  const percent = (ms: number) => `${(ms / totalMs) * 100}%`;
  return (
    <ol>
      {rowsOf(bars, totalMs).map(({ name, ms, bars }) => (
        <li key={name} class="waterfall-row">
          <span class="small">
            <b>{formatMs(ms)}</b> {name}
          </span>
          <span class="waterfall-track">
            {bars.map((bar, index) => (
              <span
                key={index}
                class={bar.style}
                title={`${formatMs(bar.ms)}, from ${formatMs(bar.fromMs)}`}
                style={{ left: percent(bar.fromMs), width: percent(bar.ms) }}
              />
            ))}
          </span>
        </li>
      ))}
    </ol>
  );
}

/** One request from its arrival to its answer, above the other work that held the loop meanwhile. */
export function Waterfall({ request: { ms, stretches, loop }, cwd }: { request: SlowRequest; cwd: string }) {
  const own = stretches.map((stretch) => ({
    ...stretch,
    name: describePart(stretch, cwd) + (stretch.estimated ? ', before Node read it (an estimate)' : ''),
    style: stretch.estimated ? `${stretch.kind} estimated` : stretch.kind,
  }));
  const others = loop.map((holder) => ({ ...holder, name: describeHolder(holder.by, holder.at, cwd), style: 'other' }));
  return (
    <div class="waterfall">
      <p class="waterfall-row small muted" aria-hidden="true">
        <span />
        <span class="waterfall-axis">
          <span>arrival</span>
          <span>answer, after {formatMs(ms)}</span>
        </span>
      </p>
      <Rows bars={own} totalMs={ms} />
      <h4 class="label">
        {others.length > 0 ? 'Meanwhile, the loop was held by' : 'Nothing else held the loop for long'}
      </h4>
      {others.length > 0 && <Rows bars={others} totalMs={ms} />}
    </div>
  );
}
