// What must hold of every trace. Each check returns its violations, in words.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = (args) =>
  promisify(execFile)(process.execPath, args, { maxBuffer: 1 << 28, timeout: 100_000 }).catch((error) => error);
const CLI = join(import.meta.dirname, '../../../dist/cli.cjs');
const MAX_SCHEDULES = 40;
const REAL_ATTEMPTS = 8;
const FIRST_IN_FIRST_OUT = new Set(['tick', 'microtask', 'immediate', 'pending']);
/** V8 reports only the jobs of promises that were made with its hooks on, so the counter is preloaded. */
const COUNTER = join(import.meta.dirname, 'fixtures/count-promise-jobs.cjs');

/** Each step runs the head of its queue, as that queue was shown one step earlier. */
function runsHeads({ steps, items, texts }) {
  return steps.flatMap(({ item: index }, step) => {
    const item = items[index];
    if (!FIRST_IN_FIRST_OUT.has(item?.kind)) return [];
    const head = items.find(
      ({ kind, queuedAt, leftAt = Infinity }) => kind === item.kind && queuedAt < step && leftAt >= step,
    );
    return head === item ? [] : `step ${step} runs ${texts[item.label]}, but the head was ${texts[head?.label]}`;
  });
}

/** A line that prints “queues” also queues a job, so the job must appear in that very step. */
function queuesOnTime({ output, items, sites }) {
  const isFrom = (item, site) => !item.internal && sites[item.site]?.line === sites[site].line;
  return output
    .filter(
      ({ text, site, step }) =>
        text.startsWith('queues') && items.find((item) => isFrom(item, site))?.queuedAt !== step,
    )
    .map(({ text }) => `the job of “${text}” is not shown as queued by its step`);
}

/** Swapping any two lines is answered by a rule that names the callback of the line that was put too early. */
function explainsMistakes(explanation, { checkPrediction, withoutInternalJobs }) {
  const [{ stdout }] = explanation.orders;
  return stdout.slice(1).flatMap((line, at) => {
    const { mistake, order } = checkPrediction(explanation, stdout.with(at, line).with(at + 1, stdout[at]));
    const { output, steps, items, texts } = withoutInternalJobs(explanation.orders[order].trace);
    const later = output.findLast(({ text }) => text === mistake?.predicted);
    if (!mistake || !later || stdout.indexOf(mistake.predicted) !== stdout.lastIndexOf(mistake.predicted)) return [];
    const label = texts[items[steps[later.step].item].label];
    return mistake.rule?.includes(label) && !mistake.rule.includes('undefined') ? [] : `“${line}” got: ${mistake.rule}`;
  });
}

/** Counts are comparable only for the same output. A stall, or the shortened search, can leave a real run without one. */
async function realRunOf(script, orders) {
  for (let attempt = 0; attempt < REAL_ATTEMPTS; attempt++) {
    const { stdout, stderr } = await run(['--require', COUNTER, script]);
    const order = orders.find((each) => each.stdout.join('\n') === stdout.trimEnd());
    if (order) return { order, jobs: Number(/jobs: (\d+)/.exec(stderr)[1]) };
  }
  return undefined;
}

/** `model` holds the exports of src/model that the page uses. */
export async function checkProgram({ name, source }, folder, model) {
  const [script, counted] = [join(folder, name), join(folder, `counted-${name}`)];
  writeFileSync(script, source);
  writeFileSync(counted, `globalThis.promiseJobs = 0; ${source}`);
  const options = [
    '--json',
    '--trace',
    '--timeout',
    '60',
    '--max-callbacks',
    '2000',
    '--max-schedules',
    String(MAX_SCHEDULES),
  ];
  const explanation = JSON.parse((await run([CLI, 'explain', ...options, script])).stdout);
  const traces = explanation.orders.map(({ trace }) => trace);
  const violations = traces.flatMap((trace) => [
    ...(trace.steps.length === 0 ? ['an order has no trace'] : []),
    ...runsHeads(trace),
    ...runsHeads(model.withoutInternalJobs(trace)),
    ...queuesOnTime(trace),
  ]);

  // A few random programs never end, so real Node has no count for them.
  if (explanation.orders.some(({ problem }) => problem)) return undefined;
  const real = await realRunOf(counted, explanation.orders);
  const shown = real?.order.trace.steps.filter(({ item }) => real.order.trace.items[item]?.job).length;
  if (shown !== real?.jobs) violations.push(`${shown} promise jobs are shown, and Node ran ${real.jobs}`);

  let pairs = 0;
  for (const [own, trace] of traces.entries()) {
    for (const [other, otherTrace] of traces.slice(0, own).entries()) {
      const { choice } = model.partingOf(trace, otherTrace);
      pairs++;
      if (!choice || choice.answer === choice.otherAnswer)
        violations.push(`orders ${other} and ${own} have no deciding choice`);
    }
  }
  violations.push(...explainsMistakes(explanation, model));
  const steps = traces.reduce((sum, trace) => sum + trace.steps.length, 0);
  return { violations, orders: traces.length, steps, pairs, realJobs: real?.jobs };
}
