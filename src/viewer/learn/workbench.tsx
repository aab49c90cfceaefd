import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Script } from '../../learn/protocol.ts';
import type { Mark } from '../order/marks.ts';
import { Icon } from '../shared/icon.tsx';
import { useFollowedFile } from './client.ts';
import { Editor } from './editor.tsx';
import type { Exercise } from './exercise.ts';
import { Goal, type GoalResult } from './goal.tsx';
import { type Saved, useSaved } from './progress.ts';
import { Prose } from './prose.tsx';

/** An exercise as the reader has left it. */
export type Draft = {
  exercise: Exercise;
  script: Script;
  saved: Saved;
  /** Counts the saves of a followed file. Its imports may have changed, even if its own text has not. */
  saveCount: number;
  isEdited: boolean;
  warning: string | undefined;
  save: (change: Saved) => void;
  edit: (source: string | undefined) => void;
};

export function useDraft(exercise: Exercise, onProgress: () => void): Draft {
  const { storageId, latencies, isFollowed = false } = exercise;
  const [saved, store, isStored] = useSaved(storageId);
  const [file, setFile] = useState({ source: exercise.source, saveCount: 0, failure: '' });
  useFollowedFile(isFollowed, (reply) => {
    if (reply.type === 'failure') setFile((last) => ({ ...last, failure: reply.message }));
    if (reply.type !== 'file') return;
    // A save of the file takes the place of an edit made here.
    if (file.saveCount > 0) store({ source: undefined });
    setFile((last) => ({ source: reply.source, saveCount: last.saveCount + 1, failure: '' }));
  });
  // The file may also have been saved while the page was closed.
  const source = (isFollowed && saved.original !== file.source ? undefined : saved.source) ?? file.source;
  const name = exercise.names?.find(([each]) => each === saved.name)?.[0] ?? exercise.name;
  function save(change: Saved) {
    store(change);
    if (change.isDone) onProgress();
  }
  return {
    exercise,
    script: { name, source, latencies, isFollowed },
    saved,
    // The first reply only repeats what the page was served with.
    saveCount: Math.max(1, file.saveCount),
    isEdited: source !== file.source,
    warning:
      file.failure || (isStored ? undefined : 'This browser is not storing your edits, so a reload will lose them.'),
    save,
    edit: (text) => save({ source: text, original: isFollowed ? file.source : undefined }),
  };
}

type WorkbenchProps = {
  draft: Draft;
  marks: Map<number, Mark>;
  outcome: GoalResult | undefined;
  /** What the server is doing, if anything. */
  progress: string | undefined;
  /** Buttons for below the editor. */
  actions?: ComponentChildren;
  /** The results. */
  children: ComponentChildren;
};

/** The lesson, the editor and the goal, beside the results. */
export function Workbench({ draft, marks, outcome, progress, actions, children }: WorkbenchProps) {
  const { exercise, script, saved, isEdited, warning, save, edit } = draft;
  const { title, intro, lesson, names, isFollowed } = exercise;
  return (
    <main class="bench">
      <div class="work">
        <header class="lesson">
          {lesson && (
            <p class="label">
              Lesson {COURSE.indexOf(lesson) + 1}: {lesson.chapter}
            </p>
          )}
          <h1 tabIndex={-1}>{title}</h1>
          <p>
            <Prose text={intro} />
          </p>
          {warning && (
            <p class="problem" role="alert">
              {warning}
            </p>
          )}
        </header>
        <section class="panel script" aria-label="Editor">
          <div class="row bar">
            <h2 class="label">{script.name}</h2>
            <span class={progress ? 'activity busy small muted' : 'activity small muted'}>
              {progress && `${progress}…`}
            </span>
            {names && (
              <select
                aria-label="Kind of script"
                value={script.name}
                onChange={({ currentTarget }) => save({ name: currentTarget.value })}
              >
                {names.map(([name, label]) => (
                  <option key={name} value={name}>
                    {label}
                  </option>
                ))}
              </select>
            )}
            <button type="button" aria-disabled={!isEdited} onClick={() => edit(undefined)}>
              <Icon name="undo" /> {isFollowed ? 'Back to the file' : 'Reset'}
            </button>
          </div>
          <Editor source={script.source} marks={marks} onEdit={edit} />
        </section>
        {lesson && saved.hasPredicted && (
          <Goal
            lesson={lesson}
            outcome={outcome}
            onMet={() => save({ isDone: true })}
            onSolve={() => edit(lesson.goal.solution)}
          />
        )}
        {actions && <div class="row actions">{actions}</div>}
      </div>
      <div class="results">{children}</div>
    </main>
  );
}
