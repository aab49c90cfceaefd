import { IconButton } from '../shared/icon.tsx';
import type { Exercise } from './exercise.ts';
import { load } from './progress.ts';

type NavProps = { exercises: Exercise[]; open: Exercise; onOpen: (exercise: Exercise) => void };

export function CourseNav({ exercises, open, onOpen }: NavProps) {
  const done = new Set(COURSE.filter(({ id }) => load(id).isDone));
  const [previous, next] = [-1, 1].map((offset) => exercises[exercises.indexOf(open) + offset]);
  const groups = Map.groupBy(
    exercises,
    ({ lesson, isFollowed }) => lesson?.chapter ?? (isFollowed ? 'Your file' : 'Your own code'),
  );
  const labelOf = ({ lesson, title }: Exercise) =>
    lesson ? `${COURSE.indexOf(lesson) + 1}. ${title}${done.has(lesson) ? ' (done)' : ''}` : title;
  return (
    <nav class="course" aria-label="Course">
      <IconButton icon="back" label="Previous lesson" disabled={!previous} onClick={() => onOpen(previous!)} />
      <select
        aria-label="Lesson"
        value={open.id}
        onChange={({ currentTarget }) => onOpen(exercises.find(({ id }) => id === currentTarget.value)!)}
      >
        {[...groups].map(([chapter, members]) => (
          <optgroup key={chapter} label={chapter}>
            {members.map((each) => (
              <option key={each.id} value={each.id}>
                {labelOf(each)}
              </option>
            ))}
          </optgroup>
        ))}
      </select>
      <IconButton icon="forward" label="Next lesson" disabled={!next} onClick={() => onOpen(next!)} />
      <p class="progress small">
        <span class="beads" aria-hidden="true">
          {COURSE.map((lesson) => (
            <i key={lesson.id} class={`${done.has(lesson) ? 'done' : ''} ${lesson === open.lesson ? 'open' : ''}`} />
          ))}
        </span>
        <span class="muted">
          {done.size} of {COURSE.length} done
        </span>
      </p>
      <a href="#playground" aria-current={open.id === 'playground' ? 'page' : undefined}>
        Playground
      </a>
    </nav>
  );
}
