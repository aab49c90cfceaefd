import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { Trace } from '../../model/trace.ts';
import { Icon, IconButton } from '../shared/icon.tsx';
import type { Player } from './player.ts';

/** More stretches than this would each be too narrow to see. */
const MOST_STRETCHES = 120;
const MOST_SINGLE_STEPS = 16;
const PHONE = '(max-width: 44rem)';

/** Consecutive steps of one phase, or of one queue that is drained between callbacks. */
type Stretch = { name: string; isPhase: boolean; iteration: number; count: number };

function stretchesOf({ steps, items }: Trace): Stretch[] {
  const stretches: Stretch[] = [];
  for (const { phase, iteration, item } of steps) {
    const kind = items[item ?? -1]?.kind ?? 'wait';
    const isPhase = kind !== 'tick' && kind !== 'microtask' && kind !== 'wait' && kind !== 'event';
    const name = isPhase ? phase : kind;
    const last = stretches.at(-1);
    if (steps.length > MOST_SINGLE_STEPS && last?.name === name && last.iteration === iteration) last.count++;
    else if (stretches.push({ name, isPhase, iteration, count: 1 }) > MOST_STRETCHES) return [];
  }
  return stretches;
}

type TransportProps = {
  trace: Trace;
  player: Player;
  partingStep: number | undefined;
  /** The reader came here by a button that is now gone. */
  takesFocus: boolean;
};

export function Transport({ trace, player, partingStep, takesFocus }: TransportProps) {
  const { steps } = trace;
  const { index, isPlaying, go, togglePlay } = player;
  const bar = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (takesFocus && document.activeElement === document.body) bar.current!.querySelector('input')!.focus();
  }, []);
  // A phone has room for a step only below the controls, so using them lines the step up there. A reader who has
  // scrolled well past it is looking at something else.
  const makeRoom = () => {
    const gap = bar.current!.nextElementSibling!.getBoundingClientRect().top - bar.current!.offsetHeight;
    if (gap > -innerHeight / 2 && matchMedia(PHONE).matches) scrollBy(0, gap);
  };
  const last = steps.length - 1;
  const tape = useMemo(
    () =>
      stretchesOf(trace).map(({ name, isPhase, count }, at) => (
        <span
          key={at}
          class={isPhase ? '' : 'between'}
          style={{ width: `${(count / steps.length) * 100}%`, '--letters': name.length }}
        >
          <i>{name}</i>
        </span>
      )),
    [steps],
  );
  const position = `${(index + 1).toLocaleString('en')} of ${steps.length.toLocaleString('en')}`;
  return (
    <div class="transport" role="group" aria-label="Steps" ref={bar} onClick={makeRoom}>
      <div class="row buttons">
        <IconButton icon="first" label="First step" disabled={index === 0} onClick={() => go(0)} />
        <IconButton icon="back" label="Previous step" disabled={index === 0} onClick={() => go(index - 1)} />
        <button type="button" class="primary play" onClick={togglePlay}>
          <Icon name={isPlaying ? 'pause' : 'play'} /> {isPlaying ? 'Pause' : 'Play'}
        </button>
        <IconButton icon="forward" label="Next step" disabled={index === last} onClick={() => go(index + 1)} />
        <IconButton icon="last" label="Last step" disabled={index === last} onClick={() => go(last)} />
      </div>
      <div class="scrubber" style={{ '--steps': steps.length }}>
        <div class="tape" aria-hidden="true">
          {tape}
        </div>
        {partingStep !== undefined && (
          <span class="fork" style={{ left: `${((partingStep + 0.5) / steps.length) * 100}%` }}>
            <Icon name="fork" />
          </span>
        )}
        <input
          type="range"
          aria-label="Step"
          aria-valuetext={position}
          min={0}
          max={last}
          value={index}
          onInput={({ currentTarget }) => go(currentTarget.valueAsNumber)}
        />
      </div>
      <p class="position">
        Step <b>{position}</b>
      </p>
    </div>
  );
}
