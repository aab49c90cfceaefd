import { useMemo, useState } from 'preact/hooks';
import { headline } from '../../model/describe.ts';
import { Icon, IconButton } from '../shared/icon.tsx';
import { saveCpuProfile } from './cpuprofile.ts';
import { Flame } from './flame.tsx';
import { Stack } from './places.tsx';
import { type StallsView, type RankedStall, samplesOf } from './report.ts';
import { formatOffset } from './time-range.ts';

const WHY_NO_SAMPLES: Partial<Record<RankedStall['kind'], string>> = {
  pool: 'The loop itself was free while this work waited, so there is no flame graph.',
  paused: 'Nothing ran during this time, so there is no flame graph.',
};

type InspectorProps = {
  report: StallsView;
  stalls: RankedStall[];
  stall: RankedStall;
  onSelect: (stall: RankedStall) => void;
  onShowCause: () => void;
};

/** One stall alone. */
export function Inspector({ report, stalls, stall, onSelect, onShowCause }: InspectorProps) {
  const samples = useMemo(() => samplesOf(stall, report), [stall]);
  const [isFolded, setIsFolded] = useState(true);
  const index = stalls.indexOf(stall);
  const [previous, next] = [stalls[index - 1], stalls[index + 1]];
  const { cwd } = report.load;
  return (
    <section aria-labelledby="stall">
      <div class="row section-head">
        <h2 id="stall">
          Stall {index + 1} of {stalls.length}
        </h2>
        <p class="muted small">
          at {formatOffset(stall.startMs, 10, report.durationMs)} in {report.threads[stall.thread]!.name},{' '}
          {stall.time.replace('T', ' ').replace('Z', ' UTC')}
        </p>
        <div class="row push">
          <IconButton icon="back" label="Previous stall" disabled={!previous} onClick={() => onSelect(previous!)} />
          <IconButton icon="forward" label="Next stall" disabled={!next} onClick={() => onSelect(next!)} />
          <button type="button" onClick={onShowCause}>
            Cause {stall.rank}
          </button>
          {samples && (
            <button
              type="button"
              title="Opens in Chrome DevTools and speedscope"
              onClick={() => saveCpuProfile(samples, `stall-${report.stalls.indexOf(stall) + 1}`)}
            >
              <Icon name="save" /> Save .cpuprofile
            </button>
          )}
        </div>
      </div>
      <div class="panel inspector">
        <div class="row">
          <p class="stall-headline" aria-live="polite">
            {headline(stall, cwd)}
          </p>
          {samples && (
            <label class="row push small">
              <input type="checkbox" checked={!isFolded} onChange={() => setIsFolded(!isFolded)} /> Show every frame
            </label>
          )}
        </div>
        {samples ? (
          <Flame key={`${stall.id} ${isFolded}`} {...{ samples, cwd, isFolded }} />
        ) : (
          <>
            <p class="muted">
              {WHY_NO_SAMPLES[stall.kind] ?? stall.note ?? 'The recording holds no samples of this stall.'}
            </p>
            <Stack finding={stall} cwd={cwd} />
          </>
        )}
      </div>
    </section>
  );
}
