import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { formatMs, formatPercent, plural } from '../../model/format.ts';
import { IconButton } from '../shared/icon.tsx';
import { Chart, type Measure } from './chart.tsx';
import type { CountedStalls } from './data.ts';
import { Lane, stallAt } from './lane.tsx';
import type { StallsView, RankedStall } from './report.ts';
import { fit, formatOffset, type Range, scale, shift, ticksOf } from './time-range.ts';

const LANES_AT_FIRST = 6;
const DRAG_PIXELS = 8;

const MEASURES: Measure[] = [
  { key: 'delayMs', name: 'Longest delay', format: formatMs, leastTop: 10, height: 64 },
  { key: 'utilization', name: 'Utilization', format: formatPercent, leastTop: 1, height: 36 },
  { key: 'poolWaitMs', name: 'Pool wait', format: formatMs, leastTop: 50, height: 36 },
];

const countOf = (repeats: CountedStalls[]) => repeats.reduce((sum, { count }) => sum + count, 0);

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(ref.current!.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(ref.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

type TimelineProps = {
  report: StallsView;
  stalls: RankedStall[];
  repeats: CountedStalls[];
  selected: RankedStall | undefined;
  onSelect: (stall: RankedStall) => void;
};

export function Timeline({ report, stalls, repeats, selected, onSelect }: TimelineProps) {
  const whole = { from: 0, to: Math.max(report.durationMs, 1) };
  const [range, setRange] = useState(whole);
  const [openThread, setOpenThread] = useState(0);
  const [laneCount, setLaneCount] = useState(LANES_AT_FIRST);
  const [pointer, setPointer] = useState<{ thread: number; ms: number; downMs?: number }>();
  const [ref, width] = useWidth();
  const stallsOfThread = useMemo(() => Map.groupBy(stalls, (stall) => stall.thread), [stalls]);
  const repeatsOfThread = useMemo(() => Map.groupBy(repeats, (each) => each.thread), [repeats]);
  const length = range.to - range.from;
  const msPerPixel = length / width;
  const left = (ms: number) => (ms - range.from) / msPerPixel;
  const show = (wanted: Range) => setRange(fit(wanted, whole));
  const inView = (ms: number) => ms >= range.from && ms <= range.to;
  const middle = selected && inView(selected.startMs) ? selected.startMs : range.from + length / 2;
  const zoom = (factor: number, around = middle) => show(scale(range, factor, around));
  const msAt = ({ clientX }: MouseEvent) =>
    range.from + (clientX - ref.current!.getBoundingClientRect().left) * msPerPixel;

  useLayoutEffect(() => {
    if (!selected) return;
    setOpenThread(selected.thread);
    if (selected.startMs > range.to || selected.startMs + selected.durationMs < range.from)
      show(shift(range, selected.startMs - middle));
  }, [selected]);

  function release(event: PointerEvent, thread: number) {
    const [ms, downMs] = [msAt(event), pointer?.downMs];
    setPointer({ thread, ms });
    if (downMs === undefined) return;
    if (Math.abs(ms - downMs) > DRAG_PIXELS * msPerPixel) {
      show({ from: Math.min(ms, downMs), to: Math.max(ms, downMs) });
      return;
    }
    const y = event.clientY - (event.currentTarget as Element).getBoundingClientRect().top;
    const nearest = stallAt(stallsOfThread.get(thread) ?? [], range, width, left(ms), y);
    if (nearest) onSelect(nearest);
  }

  function wheel(event: WheelEvent) {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 200), msAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) show(shift(range, event.deltaX * msPerPixel));
    else return;
    event.preventDefault();
  }

  function readout(thread: number, ms: number): string {
    const { windows } = report.threads[thread]!;
    const index = windows.startMs.findLastIndex((start, at) => start <= ms && ms < start + windows.durationMs[at]!);
    const values = MEASURES.flatMap(({ key, name, format }) => {
      const value = windows[key][index];
      return typeof value === 'number' ? `${name.toLowerCase()} ${format(value)}` : [];
    });
    const counted =
      repeatsOfThread.get(thread)?.filter(({ startMs, durationMs }) => startMs <= ms && ms <= startMs + durationMs) ??
      [];
    if (counted.length > 0) values.push(`${plural(countOf(counted), 'stall')} only counted`);
    return `${formatOffset(ms, msPerPixel * 10, whole.to)}${values.length > 0 ? ': ' : ''}${values.join(', ')}`;
  }

  const { stepMs, moments } = ticksOf(range, Math.max(width / 80, 1));
  const isWhole = length >= whole.to;
  return (
    <section aria-labelledby="timeline">
      <div class="row section-head">
        <h2 id="timeline">Timeline</h2>
        <p class="muted small timeline-hint">
          {pointer
            ? readout(pointer.thread, pointer.ms)
            : `Drag across it to zoom.${stalls.length > 0 ? ' Pick a mark to see that stall; its number is its cause.' : ''}`}
        </p>
        <div class="row push">
          <IconButton
            icon="back"
            label="Earlier"
            disabled={range.from <= 0}
            onClick={() => show(shift(range, -length / 2))}
          />
          <IconButton
            icon="forward"
            label="Later"
            disabled={range.to >= whole.to}
            onClick={() => show(shift(range, length / 2))}
          />
          <IconButton icon="plus" label="Zoom in" onClick={() => zoom(0.5)} />
          <IconButton icon="minus" label="Zoom out" disabled={isWhole} onClick={() => zoom(2)} />
          <button type="button" aria-disabled={isWhole} onClick={() => show(whole)}>
            Show all
          </button>
        </div>
      </div>
      <div class="panel timeline">
        <div class="plots" ref={ref} onWheel={wheel} onPointerLeave={() => setPointer(undefined)}>
          <div class="axis" aria-hidden="true">
            {width > 0 &&
              moments.map((ms) => (
                <span key={ms} style={{ left: `${left(ms)}px` }}>
                  {left(ms) < width - 44 && formatOffset(ms, stepMs, whole.to)}
                </span>
              ))}
          </div>
          {report.threads.map(({ name, windows, thresholdMs }, thread) => {
            const open = thread === openThread;
            // A thread further down takes the last place, so that the page below stays where it is.
            if (!width || (!open && thread >= laneCount - Number(openThread >= laneCount))) return null;
            const own = stallsOfThread.get(thread) ?? [];
            const counted = repeatsOfThread.get(thread);
            return (
              <div class="thread" key={thread}>
                <button type="button" class="thread-name" aria-expanded={open} onClick={() => setOpenThread(thread)}>
                  <b>{name}</b>{' '}
                  <span class="muted">
                    {plural(own.length + countOf(counted ?? []), 'stall')}
                    {counted && `, ${countOf(counted)} of them only counted (dashed)`}
                  </span>
                </button>
                <div
                  class="surface"
                  onPointerDown={(event) => {
                    if (event.button !== 0) return;
                    event.currentTarget.setPointerCapture(event.pointerId);
                    setPointer({ thread, ms: msAt(event), downMs: msAt(event) });
                  }}
                  onPointerMove={(event) => setPointer({ ...pointer, thread, ms: msAt(event) })}
                  onPointerUp={(event) => release(event, thread)}
                >
                  {(own.length > 0 || counted) && (
                    <Lane
                      stalls={own}
                      counted={counted}
                      selected={selected?.thread === thread ? selected : undefined}
                      range={range}
                      width={width}
                    />
                  )}
                  {open &&
                    MEASURES.map((measure) => (
                      <Chart
                        key={measure.key}
                        {...{ windows, measure, range, width }}
                        thresholdMs={measure.key === 'delayMs' ? thresholdMs : undefined}
                      />
                    ))}
                </div>
              </div>
            );
          })}
          {pointer && (
            <div
              class="cursor"
              style={{
                left: `${left(Math.min(pointer.ms, pointer.downMs ?? pointer.ms))}px`,
                width: `${Math.abs(pointer.ms - (pointer.downMs ?? pointer.ms)) / msPerPixel}px`,
              }}
            />
          )}
        </div>
        {report.threads.length > laneCount && (
          <button type="button" class="more" onClick={() => setLaneCount(laneCount * 4)}>
            More threads ({report.threads.length - laneCount} left)
          </button>
        )}
      </div>
    </section>
  );
}
