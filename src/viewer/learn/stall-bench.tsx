// A lesson on blocking: the reader picks the line, and `loopscope run` says which it is.
import { useMemo, useState } from 'preact/hooks';
import { STALL_THRESHOLD_MS, type ScriptStall, type WatchedRun } from '../../learn/protocol.ts';
import { formatMs } from '../../model/format.ts';
import { type Lesson, unmetByRuns } from '../../model/lesson.ts';
import type { Mark } from '../order/marks.ts';
import { Icon } from '../shared/icon.tsx';
import { useTask } from './client.ts';
import { Prose } from './prose.tsx';
import { type Draft, Workbench } from './workbench.tsx';

const describe = ({ line, durationMs }: ScriptStall) =>
  `${line ? `Line ${line}` : 'The script'} blocked the loop for ${formatMs(durationMs)}`;

function Suspects({ lesson, onPick }: { lesson: Lesson; onPick: (line: number) => void }) {
  const lines = lesson.source.split('\n');
  return (
    <section class="panel puzzle" aria-labelledby="puzzle">
      <h2 id="puzzle">Which line blocks the loop?</h2>
      <p class="muted">Pick one, and the server runs for real.</p>
      <ol class="cards suspects">
        {lesson.suspects!.map((line) => (
          <li key={line}>
            <button type="button" onClick={() => onPick(line)}>
              <span class="muted">{line}</span> <code>{lines[line - 1]!.trim()}</code>
            </button>
          </li>
        ))}
      </ol>
    </section>
  );
}

/** `suspect` is the line that the reader picked, for as long as the script is the lesson's own. */
function Findings({
  run: { stalls, stdout, exitCode, report },
  suspect,
}: {
  run: WatchedRun;
  suspect: number | undefined;
}) {
  return (
    <>
      {stalls.map((stall, at) => (
        <div key={at} class="result wrong">
          <h3>
            {describe(stall)}
            {stall.route && `, during ${stall.route}`}.
          </h3>
          {suspect && at === 0 && (
            <p>{stall.line === suspect ? 'That is the line that you picked.' : `You picked line ${suspect}.`}</p>
          )}
          <p>
            <Prose text={stall.advice} />
          </p>
        </div>
      ))}
      {stalls.length === 0 && (
        <div class={exitCode === 0 ? 'result right' : 'result wrong'}>
          <h3>
            <Icon name={exitCode === 0 ? 'right' : 'wrong'} />
            {exitCode === 0
              ? `Nothing blocked the loop for ${STALL_THRESHOLD_MS} ms or more.`
              : `The script failed, with exit code ${exitCode}.`}
          </h3>
        </div>
      )}
      <pre class="panel terminal mono" tabIndex={0} role="group" aria-label="What the command printed">
        {[...stdout, report].join('\n').trim()}
      </pre>
    </>
  );
}

export function StallBench({ draft, lesson }: { draft: Draft; lesson: Lesson }) {
  const { script, saved, isEdited, save } = draft;
  const [result, setResult] = useState<{ source: string; run?: WatchedRun; failure?: string }>();
  const [attempt, setAttempt] = useState(0);
  const isPredicting = !saved.hasPredicted && !isEdited;
  const progress = useTask(isPredicting ? undefined : 'run', script, attempt, (reply) => {
    if (!saved.hasPredicted) save({ hasPredicted: true });
    if (reply.type === 'run') setResult({ source: script.source, run: reply.run });
    if (reply.type === 'failure') setResult({ source: script.source, failure: reply.message });
  });
  const { run, failure } = result ?? {};
  const marks = useMemo(() => {
    const marked = run?.stalls.filter(({ line }) => line) ?? [];
    return new Map<number, Mark>(marked.map((stall) => [stall.line!, { kind: 'failed', note: `${describe(stall)}.` }]));
  }, [run]);
  const isCurrent = result?.source === script.source;
  const unmet = run
    ? (unmetByRuns(lesson.goal, script.source, [run]) ?? (run.stalls[0] && `${describe(run.stalls[0])}.`))
    : failure;

  function pick(suspect: number) {
    save({ suspect, hasPredicted: true });
    // The picked button is about to go.
    document.querySelector<HTMLElement>('.results h2')?.focus();
  }

  return (
    <Workbench {...{ draft, marks, progress }} outcome={isCurrent ? { unmet } : undefined}>
      <div class="row title">
        <h2 tabIndex={-1}>
          <code>
            loopscope run --threshold {STALL_THRESHOLD_MS} {script.name}
          </code>
        </h2>
        {!isPredicting && (
          <button type="button" class="push" onClick={() => setAttempt(attempt + 1)}>
            <Icon name="play" /> Run again
          </button>
        )}
      </div>
      {isPredicting && <Suspects lesson={lesson} onPick={pick} />}
      <div class="findings" aria-live="polite">
        {!result && progress && <p class="muted">The server is running…</p>}
        {failure && <p class="problem">{failure}</p>}
        {run && <Findings run={run} suspect={result!.source === lesson.source ? saved.suspect : undefined} />}
      </div>
    </Workbench>
  );
}
