import { useLayoutEffect, useState } from 'preact/hooks';

export type Player = { index: number; isPlaying: boolean; go: (index: number) => void; togglePlay: () => void };

const TAKES_ARROWS = 'select, [contenteditable], [type=radio]';
const TAKES_SPACE = `${TAKES_ARROWS}, button, summary, [type=checkbox]`;

/** Slow enough to read each sentence of a lesson. A long trace plays faster, to end in about a minute. */
const msPerStep = (stepCount: number) => Math.max(50, Math.min(1600, 60_000 / stepCount));

/** The position in a trace, driven by the controls and the keyboard. */
export function usePlayer(stepCount: number, index: number, setIndex: (index: number) => void): Player {
  const [wantsToPlay, setWantsToPlay] = useState(false);
  const last = stepCount - 1;
  const isPlaying = wantsToPlay && index < last;

  function go(wanted: number) {
    setWantsToPlay(false);
    setIndex(Math.max(0, Math.min(wanted, last)));
  }

  function togglePlay() {
    if (index === last) setIndex(0);
    setWantsToPlay(!isPlaying);
  }

  // An effect that waits for the next frame would undo a key that was pressed meanwhile.
  useLayoutEffect(() => {
    if (!isPlaying) return setWantsToPlay(false);
    const timer = setTimeout(() => setIndex(index + 1), msPerStep(stepCount));
    return () => clearTimeout(timer);
  }, [isPlaying, index]);

  useLayoutEffect(() => {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => go(index - 1),
      ArrowRight: () => go(index + 1),
      Home: () => go(0),
      End: () => go(last),
      ' ': togglePlay,
    };
    function onKey(event: KeyboardEvent) {
      const action = actions[event.key];
      const ownsKey = (event.target as Element).matches(event.key === ' ' ? TAKES_SPACE : TAKES_ARROWS);
      if (!action || ownsKey || event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      action();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  });

  return { index, isPlaying, go, togglePlay };
}
