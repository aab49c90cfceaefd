import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { IconButton } from '../shared/icon.tsx';
import { Answer } from './answer.tsx';
import type { OrderData } from './data.ts';
import { MOST_LINES, puzzleOf } from './puzzle.ts';
import { Source } from './source.tsx';
import type { Position } from './stepper.tsx';

export function Predict({ data, onShow }: { data: OrderData; onShow: (position: Position) => void }) {
  const { explanation, cards, isCut } = useMemo(() => puzzleOf(data.explanation), [data]);
  const [placed, setPlaced] = useState<number[]>([]);
  const [isChecked, setIsChecked] = useState(false);
  const unplaced = [...cards.keys()].filter((card) => !placed.includes(card));
  const panel = useRef<HTMLElement>(null);
  const isFresh = useRef(true);
  // The button that was pressed may be gone, and the keyboard would lose its place with it.
  useLayoutEffect(() => {
    if (!isFresh.current && document.activeElement === document.body) {
      panel.current!.querySelector<HTMLElement>('.bank button, .primary')?.focus({ preventScroll: true });
    }
    isFresh.current = false;
  });
  const moveUp = (at: number) => setPlaced(placed.with(at - 1, placed[at]!).with(at, placed[at - 1]!));

  return (
    <div class="predict">
      <Source data={data} />
      <section class="panel puzzle" aria-labelledby="puzzle" ref={panel}>
        <h2 id="puzzle">
          {isCut ? `What are the first ${MOST_LINES} lines it prints?` : 'In what order does it print?'}
        </h2>
        <div class="answer" aria-live="polite">
          {isChecked && (
            <Answer explanation={explanation} prediction={placed.map((card) => cards[card]!)} onShow={onShow} />
          )}
        </div>
        {!isChecked && (
          <>
            <p class="muted">
              {unplaced.length > 0 ? 'Pick the lines one by one, first line first.' : 'All placed. Ready?'}
            </p>
            <div class="row bank" role="group" aria-label="Lines to place">
              {unplaced.map((card) => (
                <button type="button" key={card} onClick={() => setPlaced([...placed, card])}>
                  <code>{cards[card]}</code>
                </button>
              ))}
            </div>
            <ol class="prediction" aria-label="Your prediction">
              {placed.map((card, at) => (
                <li key={card}>
                  <span class="muted">{at + 1}</span>
                  <code>{cards[card]}</code>
                  <IconButton
                    icon="up"
                    label={`Move line ${at + 1} up`}
                    disabled={at === 0}
                    onClick={() => moveUp(at)}
                  />
                  <IconButton
                    icon="wrong"
                    label={`Take back line ${at + 1}`}
                    onClick={() => setPlaced(placed.toSpliced(at, 1))}
                  />
                </li>
              ))}
              {unplaced.length > 0 && (
                <li class="slot muted">
                  <span>{placed.length + 1}</span> What comes {placed.length === 0 ? 'first' : 'next'}?
                </li>
              )}
            </ol>
          </>
        )}
        <div class="row">
          <button type="button" class="primary" onClick={() => setIsChecked(!isChecked)}>
            {isChecked ? 'Change my prediction' : 'Check my prediction'}
          </button>
          {placed.length > 0 && (
            <button
              type="button"
              onClick={() => {
                setPlaced([]);
                setIsChecked(false);
              }}
            >
              Start over
            </button>
          )}
        </div>
      </section>
    </div>
  );
}
