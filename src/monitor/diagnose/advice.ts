import type { Activity, Finding } from '../../model/finding.ts';
import { formatMs, packageOf, plural } from '../../model/format.ts';

type Facts = Pick<Finding, 'activity' | 'native' | 'culprit' | 'caller' | 'pool' | 'throttledMs'>;

const WORK = "from 'loopscope/work'";
const WORKER = 'a worker thread (such as a Piscina pool)';

const asyncForm = (native: string | null) =>
  native?.endsWith('Sync') ? `the asynchronous ${native.slice(0, -'Sync'.length)}` : 'its asynchronous form';

function poolAdvice({ pool }: Facts): string {
  if (pool?.moreThreadsWouldHelp) {
    return `Start Node with a larger UV_THREADPOOL_SIZE (now ${pool.threads ?? 'unknown'}), or limit how many of these jobs run at once.`;
  }
  const limit = 'Limit how many of these jobs run at once, to leave a thread free for files and name lookups.';
  if (pool?.moreThreadsWouldHelp !== false)
    return `${limit} A larger UV_THREADPOOL_SIZE helps only if they wait on I/O or cores are spare.`;
  return `${limit} A larger UV_THREADPOOL_SIZE would not finish them sooner: they compute, on ${plural(pool.cores, 'core')}.`;
}

const ADVICE: Record<Activity, (facts: Facts) => string> = {
  javascript: ({ culprit }) =>
    culprit && packageOf(culprit.file)
      ? `Use the package's asynchronous form if it has one, give it less to do in each call, or move the call to ${WORKER}.`
      : `Put \`await yieldIfDue()\` (${WORK}) inside the loop, or move the work to ${WORKER}.`,
  json: ({ native, caller }) => {
    const [call, more] =
      native === 'JSON.stringify'
        ? ['stringifyJson(value)', 'or send it in pages']
        : ['parseJson(text)', 'and limit the size of the input'];
    return `${caller ? 'Do this step yourself with' : 'Replace it with'} \`await ${call}\` (${WORK}) in an async function, ${more}.`;
  },
  regexp: () =>
    'Remove nested or overlapping quantifiers from the pattern, such as (a+)*, and limit the length of its input.',
  sort: () => `Sort fewer items, keep them sorted as they arrive, or sort in the database or in ${WORKER}.`,
  clone: () => 'Copy only what changes. To pass data to a thread, transfer an ArrayBuffer instead of cloning objects.',
  'sync-io': ({ native }) =>
    native?.startsWith('console.')
      ? 'Writes to a terminal, file or pipe can be synchronous. Log less, or through a logger that writes from another thread.'
      : `Use ${asyncForm(native)} (node:fs/promises), or do it once at start-up and keep the result.`,
  'sync-crypto': ({ native }) => `Use ${asyncForm(native)}, or crypto.subtle. Both run in the thread pool.`,
  'sync-compression': ({ native }) => `Use ${asyncForm(native)} or a zlib stream. Both run in the thread pool.`,
  'child-process': ({ native }) =>
    native?.endsWith('Sync') === false
      ? "Starting a process copies this one's page tables, which takes longer the more memory it has. Start fewer, or keep a child running."
      : `Use ${asyncForm(native)}, and await its result.`,
  'module-loading': () =>
    'Load modules before taking traffic. To start faster, bundle the application or turn on the compile cache (NODE_COMPILE_CACHE).',
  native: () =>
    `This call cannot be interrupted. Give it less to do each time, use an asynchronous form, or move it to ${WORKER}.`,
  'many-callbacks': () =>
    `No one callback is slow, but the loop runs all that are ready before it moves on. Schedule them in batches, make each cheaper, or turn away excess load.`,
  'tick-chain': () =>
    'Ticks run until none is left, before any timer or I/O. Schedule the next step with setImmediate instead of process.nextTick.',
  'promise-chain': () =>
    `Awaiting a settled promise never lets timers or I/O run. Put \`await yieldIfDue()\` (${WORK}) in the chain.`,
  pool: poolAdvice,
  gc: () =>
    'The collector spends its time on objects that stay alive. Keep fewer of them, use typed arrays or streams for bulk data, or raise --max-semi-space-size.',
  suspended: ({ throttledMs }) =>
    throttledMs
      ? 'The loop was not at fault: other threads or processes used up the CPU limit.'
      : 'No code is to blame. Look for SIGSTOP, a paused container or virtual machine, swapping, or other processes taking the CPU.',
  unknown: () =>
    'If it repeats, make the work longer or more frequent under `loopscope run`, so that samples fall on it.',
};

export function adviceFor(facts: Facts): string {
  const advice = ADVICE[facts.activity](facts);
  return facts.throttledMs
    ? `${advice} The CPU limit added at least ${formatMs(facts.throttledMs)}; raising it would shorten the stall.`
    : advice;
}
