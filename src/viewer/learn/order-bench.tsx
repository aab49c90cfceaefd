// An exercise that is explained: the Order page's own views, beside the editor.
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Reply } from '../../learn/protocol.ts';
import { unmetByOrders } from '../../model/lesson.ts';
import { EMPTY_TRACE } from '../../model/trace.ts';
import type { OrderData } from '../order/data.ts';
import { factsOf, Modes, titleOf } from '../order/heading.tsx';
import { type Mark, marksIn } from '../order/marks.ts';
import { Predict } from '../order/predict.tsx';
import { Source } from '../order/source.tsx';
import { NO_GUESS, useOrderState } from '../order/state.ts';
import { Stepper } from '../order/stepper.tsx';
import { formatSite } from '../order/words.ts';
import { Icon } from '../shared/icon.tsx';
import { dataScript } from '../shared/page-data.ts';
import { saveFile } from '../shared/save-file.ts';
import { useTask } from './client.ts';
import { RealRuns } from './real-runs.tsx';
import { errorOf, isUnloadable } from './script-error.ts';
import { type Draft, Workbench } from './workbench.tsx';

/** Half-typed code is usually wrong, so an error is shown only if the typing does not go on. */
const ERROR_DELAY_MS = 500;

const NOTHING: OrderData = {
  explanation: {
    script: '',
    nodeVersion: '',
    complete: false,
    schedules: 0,
    stallMs: 0,
    orders: [{ stdout: [], stderr: [], exitCode: 0, trace: EMPTY_TRACE }],
  },
  cwd: '',
  excerpts: [],
};

/** `data` is the last script that loaded, so that a syntax error does not clear the views. `latest` is the last of all. */
type Result = { data: OrderData; latest: OrderData; source?: string; isFinal: boolean };

export function OrderBench({ draft }: { draft: Draft }) {
  const { exercise, script, saved, saveCount, isEdited, save } = draft;
  const { lesson } = exercise;
  const [{ data, latest, source, isFinal }, setResult] = useState<Result>({
    data: NOTHING,
    latest: NOTHING,
    isFinal: false,
  });
  const [failure, setFailure] = useState<string>();
  const [check, setCheck] = useState<{ source?: string; count: number }>({ count: 0 });
  const state = useOrderState(data, lesson !== undefined && !saved.hasPredicted && !isEdited, saved.guess);
  const isChecking = check.source === script.source;
  const errorTimer = useRef<ReturnType<typeof setTimeout>>(undefined);

  function onReply(reply: Reply) {
    if (reply.type === 'failure') setFailure(reply.message);
    if (reply.type !== 'orders') return;
    const { explanation } = reply.data;
    // The cards of a prediction come from every order, so they wait for the whole search.
    if (!reply.isFinal && lesson && !saved.hasPredicted && !isEdited) return;
    const show = () => {
      setFailure(undefined);
      setResult((last) => ({
        data: isUnloadable(explanation) ? last.data : reply.data,
        latest: reply.data,
        source: script.source,
        isFinal: reply.isFinal,
      }));
    };
    clearTimeout(errorTimer.current);
    if (source !== undefined && errorOf(explanation.orders[0]!)) errorTimer.current = setTimeout(show, ERROR_DELAY_MS);
    else show();
  }
  const progress = useTask(isChecking ? 'verify' : 'explain', script, saveCount + check.count, onReply);

  // A prediction is about one text, so an edit ends it.
  const opened = useRef(script);
  useLayoutEffect(() => {
    clearTimeout(errorTimer.current);
    if (opened.current === script) return;
    setCheck(({ count }) => ({ count }));
    state.setGuess(NO_GUESS);
    state.setPredicting(false);
  }, [script.source, script.name]);
  // Before the next paint, so that a reload straight after a click loses nothing.
  useLayoutEffect(() => {
    if (source === undefined) return;
    save({ guess: state.guess, hasPredicted: saved.hasPredicted || state.guess.isChecked || !state.isPredicting });
  }, [state.guess, state.isPredicting, source === undefined]);

  const isLoadable = latest === data;
  const error = errorOf(isLoadable ? data.explanation.orders[state.position.order]! : latest.explanation.orders[0]!);
  const marks = useMemo(() => {
    const own = latest.explanation.script;
    const shown = isLoadable && state.moment ? marksIn(own, state.moment) : new Map<number, Mark>();
    if (error?.site?.file === own && !state.isPredicting)
      shown.set(error.site.line, { kind: 'failed', note: error.message });
    return shown;
  }, [latest, state.moment]);
  const isCurrent = source === script.source && isFinal;
  const outcome = lesson && isCurrent ? { unmet: unmetByOrders(lesson.goal, source, latest.explanation) } : undefined;
  const hasResult = data !== NOTHING;
  const hasOtherFiles = state.moment && state.data.excerpts.some(({ file }) => file !== data.explanation.script);

  async function savePage() {
    const response = await fetch('order.html').catch(() => undefined);
    if (response?.ok) saveFile(`${script.name.replace(/\.\w+$/, '')}.html`, (await response.text()) + dataScript(data));
    else setFailure('The page was not saved, as the command has stopped. Start loopscope learn again.');
  }

  const actions = hasResult && !state.isPredicting && (
    <>
      <button type="button" onClick={() => setCheck(({ count }) => ({ source: script.source, count: count + 1 }))}>
        <Icon name="right" /> Check on real Node
      </button>
      <button type="button" onClick={() => void savePage()}>
        <Icon name="save" /> Save as a page
      </button>
      <div class="real-runs" role="status">
        {isChecking && progress && <p class="muted">Running it on real Node…</p>}
        {isChecking && !progress && error && !data.explanation.verification && (
          <p>A script has to run to its end first.</p>
        )}
        {isCurrent && !progress && (
          <RealRuns explanation={latest.explanation} isSlowed={script.latencies !== undefined} />
        )}
      </div>
    </>
  );

  return (
    <Workbench {...{ draft, marks, outcome, progress, actions }}>
      <div class="row title">
        <h2 aria-live="polite">
          {hasResult ? titleOf(state) : error || failure ? 'The script did not run' : 'Running the script…'}
        </h2>
        <Modes state={state} />
      </div>
      <div class="troubles" role="alert">
        {failure && <p class="problem">{failure}</p>}
        {error && !state.isPredicting && !(isLoadable && data.explanation.orders[state.position.order]!.problem) && (
          <p class="problem">
            {error.site && <b>At {formatSite(error.site, latest)}: </b>}
            {error.message} {!isLoadable && hasResult && 'The steps below are those of the last script that loaded.'}
          </p>
        )}
        {isFinal && data.explanation.bound && !error && (
          <p class="small muted">There may be more orders: {data.explanation.bound}.</p>
        )}
        {/--\w/.test(`${error?.message} ${data.explanation.bound}`) && (
          <p class="small muted">
            This page runs half-typed code, so it keeps the default guards and bounds. To change one, give the script to{' '}
            <code>loopscope explain</code>.
          </p>
        )}
      </div>
      {hasResult && (state.isPredicting ? <Predict state={state} /> : <Stepper state={state} showsLaterOutput />)}
      {isFinal && state.moment && !data.explanation.bound && (
        <p class="assumed small muted">{factsOf(state).join(', ')}.</p>
      )}
      {hasOtherFiles && <Source data={state.data} moment={state.moment} />}
    </Workbench>
  );
}
