// Does what the page asks with a script, and tells it the results as they come.
import * as v from 'valibot';
import { type ExplainPlan, explain } from '../explain/explain.ts';
import { DEFAULT_PLAN, findScript } from '../explain/plan.ts';
import { Scratch } from '../explain/scratch.ts';
import { LoopscopeError } from '../model/errors.ts';
import { plural } from '../model/format.ts';
import { IO_KINDS } from '../model/trace.ts';
import { orderData } from '../report/html-order.ts';
import { readFollowed } from './followed-file.ts';
import { MAX_SOURCE_LENGTH, type Reply, type Script, type LearnTask, VERIFY_RUNS } from './protocol.ts';
import { writeCopyOf, writeScript } from './script-copy.ts';
import { runWatched } from './watched-run.ts';

const MAX_LATENCY_MS = 60_000;
const FILE_NAME = /^\w[\w-]{0,60}\.[cm]?[jt]s$/;
const SCRIPT = v.object({
  name: v.string(),
  source: v.string(),
  latencies: v.optional(v.record(v.picklist(IO_KINDS), v.pipe(v.number(), v.minValue(0), v.maxValue(MAX_LATENCY_MS)))),
  isFollowed: v.optional(v.boolean()),
});

export const tooLarge = (): LoopscopeError =>
  new LoopscopeError(
    'LOOPSCOPE_LEARN_TOO_LARGE',
    `The script has over ${MAX_SOURCE_LENGTH.toLocaleString('en')} characters. Save it, and use loopscope explain --html.`,
  );

export function parseScript(body: string): Script {
  const { success, output: script } = v.safeParse(v.pipe(v.string(), v.parseJson(), SCRIPT), body);
  if (!success || !(script.isFollowed || FILE_NAME.test(script.name))) {
    throw new LoopscopeError(
      'LOOPSCOPE_LEARN_BAD_REQUEST',
      'The request is not one that the page makes. Reload the page.',
    );
  }
  if (script.source.length > MAX_SOURCE_LENGTH) throw tooLarge();
  return script;
}

function fileFor({ name, source, isFollowed }: Script, followed: string | undefined, folder: string): string {
  if (!isFollowed) return writeScript(folder, name, source);
  if (!followed) throw new LoopscopeError('LOOPSCOPE_NO_SCRIPT', 'This server follows no script. Reload the page.');
  return source === readFollowed(followed) ? followed : writeCopyOf(followed, folder, source);
}

export interface TaskContext {
  /** The path of the script that was given on the command line. */
  readonly followed: string | undefined;
  readonly signal: AbortSignal;
  readonly send: (reply: Reply) => void;
}

async function findOrders(
  script: string,
  { latencies = {} }: Script,
  verifyRuns: number,
  { signal, send }: TaskContext,
) {
  const plan: ExplainPlan = {
    ...DEFAULT_PLAN,
    script,
    epochMs: Date.now(),
    latencies: Object.fromEntries(Object.entries(latencies).map(([kind, ms]) => [kind, { minMs: ms, maxMs: ms }])),
    verifyRuns,
    signal,
    onFirstOrder:
      verifyRuns > 0 ? undefined : (first) => send({ type: 'orders', data: orderData(first), isFinal: false }),
    onProgress(progress) {
      if ('realRuns' in progress)
        send({ type: 'progress', text: `Real run ${progress.realRuns + 1} of ${verifyRuns}` });
      else if (progress.schedules > 0)
        send({ type: 'progress', text: `${plural(progress.schedules, 'schedule')} tried` });
    },
  };
  send({ type: 'orders', data: orderData(await explain(plan)), isFinal: true });
}

export async function perform(task: LearnTask, script: Script, context: TaskContext): Promise<void> {
  const { followed, signal, send } = context;
  signal.throwIfAborted();
  const scratch = new Scratch();
  const dispose = () => scratch[Symbol.dispose]();
  signal.addEventListener('abort', dispose);
  try {
    const file = findScript(fileFor(script, followed, scratch.folder));
    if (task === 'run') send({ type: 'run', run: await runWatched(file, scratch) });
    else await findOrders(file, script, task === 'verify' ? VERIFY_RUNS : 0, context);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    signal.removeEventListener('abort', dispose);
    dispose();
  }
}
