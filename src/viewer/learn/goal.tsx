import { useLayoutEffect } from 'preact/hooks';
import type { Lesson } from '../../model/lesson.ts';
import { Icon } from '../shared/icon.tsx';
import { Prose } from './prose.tsx';

/** How the latest result stands to the goal. Absent while there is none for the text in the editor. */
export type GoalResult = { unmet: string | undefined };

type GoalProps = { lesson: Lesson; outcome: GoalResult | undefined; onMet: () => void; onSolve: () => void };

/** The lesson's answer, and the goal that follows from it. */
export function Goal({ lesson, outcome, onMet, onSolve }: GoalProps) {
  const { answer, goal } = lesson;
  const isMet = outcome !== undefined && outcome.unmet === undefined;
  const next = COURSE[COURSE.indexOf(lesson) + 1];
  useLayoutEffect(() => {
    if (isMet) onMet();
  }, [isMet]);
  return (
    <>
      <section class={isMet ? 'panel goal met' : 'panel goal'} aria-labelledby="goal">
        <h2 id="goal">
          <Icon name={isMet ? 'right' : 'flag'} />{' '}
          <span>
            <Prose text={goal.text} />
          </span>
        </h2>
        <div class="row">
          <p class="standing" role="status">
            {isMet ? (
              <b>Goal met.</b>
            ) : (
              <span class="muted">{outcome ? <Prose text={`Not yet. ${outcome.unmet}`} /> : 'Checking…'}</span>
            )}
          </p>
          {isMet && (
            <a class="button primary push" href={`#${next?.id ?? 'playground'}`}>
              {next ? 'On to the next lesson' : 'On to the playground'} <Icon name="forward" />
            </a>
          )}
        </div>
        <details>
          <summary>Hint</summary>
          <p>
            <Prose text={goal.hint} />
          </p>
          <button type="button" onClick={onSolve}>
            Put a solution in the editor
          </button>
        </details>
      </section>
      <section class="moral" aria-labelledby="moral">
        <h2 id="moral" class="label">
          What this lesson shows
        </h2>
        <p>
          <Prose text={answer} />
        </p>
      </section>
    </>
  );
}
