import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { IconButton } from '../shared/icon.tsx';
import { Answer } from './answer.tsx';
import { MOST_LINES, puzzleOf } from './puzzle.ts';
import { NO_GUESS, type OrderState, type StepPosition } from './state.ts';

/** The cards that `placed` has not used up, by their index. Equal lines are equal cards. */
function unplacedOf(cards: string[], placed: string[]): number[] {
  const left = new Set(cards.keys());
  for (const line of placed) left.delete(cards.findIndex((card, index) => card === line && left.has(index)));
  return [...left];
}

export function Predict({ state: { data, guess, setGuess, move, setPredicting } }: { state: OrderState }) {
  const { explanation, cards, isCut } = useMemo(() => puzzleOf(data.explanation), [data]);
  const { lines: placed, isChecked, lookedAt } = guess;
  const unplaced = unplacedOf(cards, placed);
  const panel = useRef<HTMLElement>(null);
  const isFresh = useRef(true);
  // The button that was pressed may be gone, and the keyboard would lose its place with it.
  useLayoutEffect(() => {
    if (isFresh.current) panel.current!.querySelectorAll<HTMLElement>('.cards button')[lookedAt ?? -1]?.focus();
    else if (document.activeElement === document.body) {
      panel.current!.querySelector<HTMLElement>('.bank button, .primary')?.focus({ preventScroll: true });
    }
    isFresh.current = false;
  }, [guess]);
  const place = (lines: string[]) => setGuess({ lines, isChecked: false });
  const moveUp = (at: number) => place(placed.with(at - 1, placed[at]!).with(at, placed[at - 1]!));

  function show(position: StepPosition, line: number) {
    setGuess({ ...guess, lookedAt: line });
    move(position);
    setPredicting(false);
  }

  return (
    <section class="panel puzzle" aria-labelledby="puzzle" ref={panel}>
      <h2 id="puzzle">{isCut ? `What are the first ${MOST_LINES} lines it prints?` : 'Put the lines in order'}</h2>
      <div class="answer" aria-live="polite">
        {isChecked && <Answer data={{ ...data, explanation }} prediction={placed} onShow={show} />}
      </div>
      {!isChecked && (
        <>
          <p class="muted">
            {unplaced.length > 0 ? 'Pick the lines one by one, first line first.' : 'All placed. Ready?'}
          </p>
          <div class="row bank" role="group" aria-label="Lines to place">
            {unplaced.map((card) => (
              <button type="button" key={card} onClick={() => place([...placed, cards[card]!])}>
                <code>{cards[card]}</code>
              </button>
            ))}
          </div>
          <ol class="prediction" aria-label="Your prediction">
            {placed.map((line, at) => (
              <li key={`${placed.slice(0, at).filter((each) => each === line).length} ${line}`}>
                <span class="muted">{at + 1}</span>
                <code>{line}</code>
                <IconButton icon="up" label={`Move line ${at + 1} up`} disabled={at === 0} onClick={() => moveUp(at)} />
                <IconButton
                  icon="wrong"
                  label={`Take back line ${at + 1}`}
                  onClick={() => place(placed.toSpliced(at, 1))}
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
        <button type="button" class="primary" onClick={() => setGuess({ lines: placed, isChecked: !isChecked })}>
          {isChecked ? 'Change my prediction' : 'Check my prediction'}
        </button>
        {placed.length > 0 && (
          <button type="button" onClick={() => setGuess(NO_GUESS)}>
            Start over
          </button>
        )}
      </div>
    </section>
  );
}
