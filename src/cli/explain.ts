import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import createSpinner from 'yocto-spinner';
import { explain, type ExplainPlan } from '../explain/explain.ts';
import { DEFAULT_PLAN, findScript } from '../explain/plan.ts';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { type Explanation, IO_KINDS, type IoKind } from '../model/trace.ts';
import type { Latencies } from '../sim/api/enumerate.ts';
import { checkPrediction, closestOrder, decodePrediction } from '../model/prediction.ts';
import { checkPageTarget } from '../report/html.ts';
import { writeOrderPage } from '../report/html-order.ts';
import { orderText, problemText, TRACED_ORDERS, verdictText } from '../report/order-text.ts';
import { painterFor } from '../report/terminal-text.ts';
import { numberIn } from './numbers.ts';

interface Options {
  json?: true;
  html?: string;
  trace?: true;
  why?: true;
  full?: true;
  expect?: string;
  stdin?: string;
  verify?: true;
  runs: number;
  latency?: Partial<Latencies>;
  stall: number;
  seed: number;
  maxSchedules: number;
  maxSeconds: number;
  maxCallbacks: number;
  timeout: number;
  allowWrites?: true;
  allowWritesIn?: string[];
  allowChildProcesses?: true;
  allowConnections?: true;
}

const QUIET_START_MS = 1000;

function addLatency(text: string, latencies: Partial<Latencies> = {}): Partial<Latencies> {
  return text.split(',').reduce((all, part) => {
    const [, kind, least, most = least] = /^(\w+)=(\d+(?:\.\d+)?)(?:-(\d+(?:\.\d+)?))?$/.exec(part.trim()) ?? [];
    if (!IO_KINDS.includes(kind as IoKind) || Number(most) < Number(least)) {
      throw new InvalidArgumentError(`Give KIND=MS or KIND=MIN-MAX, where KIND is one of ${IO_KINDS.join(', ')}.`);
    }
    return { ...all, [kind!]: { minMs: Number(least), maxMs: Number(most) } };
  }, latencies);
}

function readPrediction(file: string): string[] {
  try {
    return decodePrediction(readFileSync(file === '-' ? 0 : file));
  } catch (cause) {
    const message = `Cannot read the prediction: ${messageOf(cause)}. Give --expect a text file with one line of output a line.`;
    throw new LoopscopeError('LOOPSCOPE_NO_PREDICTION', message, { cause });
  }
}

function findInput(file: string): string {
  try {
    if (!statSync(file).isFile()) throw new Error(`${file} is not a regular file`);
    accessSync(file, constants.R_OK);
    return resolve(file);
  } catch (cause) {
    const message = `Cannot use the input: ${messageOf(cause)}. Give --stdin a file, which each run reads from its start.`;
    throw new LoopscopeError('LOOPSCOPE_NO_INPUT', message, { cause });
  }
}

/** An order at a time: all of them together may be longer than a string can be. */
async function printJson(
  { orders, ...rest }: Explanation & { prediction: unknown },
  withTraces: boolean,
): Promise<void> {
  process.stdout.write(`${JSON.stringify(rest).slice(0, -1)},"orders":[`);
  for (const [index, order] of orders.entries()) {
    const text = JSON.stringify(withTraces ? order : { ...order, trace: undefined });
    await new Promise((resolve) => process.stdout.write(index > 0 ? `,${text}` : text, resolve));
  }
  process.stdout.write(']}\n');
}

function planOf(script: string, args: string[], options: Options): ExplainPlan {
  const wantsAll = options.full || options.trace || options.html !== undefined;
  return {
    script,
    args,
    stdin: options.stdin === undefined ? undefined : findInput(options.stdin),
    latencies: options.latency ?? {},
    stallMs: options.stall - 1,
    seed: options.seed,
    epochMs: Date.now(),
    allow: {
      writes: options.allowWrites ?? options.allowWritesIn?.map((folder) => resolve(folder)) ?? false,
      childProcesses: options.allowChildProcesses ?? false,
      connections: options.allowConnections ?? false,
    },
    maxCallbacks: options.maxCallbacks,
    timeoutMs: options.timeout * 1000,
    maxSchedules: options.maxSchedules,
    maxSearchMs: options.maxSeconds * 1000,
    maxTraces: wantsAll ? DEFAULT_PLAN.maxTraces : options.json ? 0 : TRACED_ORDERS,
    verifyRuns: options.verify ? options.runs : 0,
  };
}

async function withProgress(plan: ExplainPlan): Promise<Explanation> {
  if (!process.stderr.isTTY) return explain(plan);
  const spinner = createSpinner({ text: 'Searching', handleSignals: false });
  const starter = setTimeout(() => spinner.start(), QUIET_START_MS);
  const onProgress: ExplainPlan['onProgress'] = (progress) => {
    spinner.text =
      'realRuns' in progress
        ? `Running on real Node: ${progress.realRuns} of ${plan.verifyRuns}`
        : `Searching: ${progress.schedules} schedules tried, ${progress.waiting} waiting, ${progress.orders} outputs found`;
  };
  try {
    return await explain({ ...plan, onProgress });
  } finally {
    clearTimeout(starter);
    spinner.stop();
  }
}

async function run(name: string, args: string[], options: Options): Promise<void> {
  const prediction = options.expect === undefined ? undefined : readPrediction(options.expect);
  const plan = planOf(findScript(name), args, options);
  if (options.html !== undefined) checkPageTarget(options.html);
  const explanation = await withProgress({
    ...plan,
    alsoTrace: prediction && ((orders) => closestOrder(orders, prediction)),
  });
  const problem = explanation.orders.find((order) => order.problem)?.problem;
  const verdict = prediction && checkPrediction(explanation, prediction);
  const paint = painterFor(process.stdout);

  if (options.json) {
    await printJson({ ...explanation, prediction: verdict }, options.trace ?? false);
  } else {
    process.stdout.write(orderText(explanation, { paint, full: options.full ?? false, why: options.why ?? false }));
    if (verdict) process.stdout.write(`\n${verdictText(explanation, verdict, paint)}`);
  }
  if (options.html !== undefined) writeOrderPage(options.html, explanation);
  if (problem) process.stderr.write(`\n${problemText(problem)}`);
  const isUnlisted = Boolean(explanation.verification?.missing.length);
  if (isUnlisted) {
    const advice = 'If the machine is busy, try --stall 20; if the script does slow I/O, set --latency.';
    process.stderr.write(
      `\nloopscope: Real Node gave an output that the model lacks. ${advice} [LOOPSCOPE_UNLISTED_ORDER]\n`,
    );
  }
  if (problem || isUnlisted || verdict?.mistake) process.exitCode = 1;
}

export function addExplainCommand(program: Command): void {
  program
    .command('explain')
    .description('show every order that a script can run in, and why')
    .argument('<script>', 'a JavaScript or TypeScript file')
    .argument('[args...]', 'arguments for the script; put -- before any that begin with a dash')
    .option('--expect <file>', 'check a prediction, one line of output a line (- for standard input)')
    .option('--stdin <file>', "the script's standard input, which is otherwise empty")
    .option('--verify', 'also run the script on real Node, and count each order')
    .option('--runs <count>', 'real runs for --verify', numberIn(1, 1e6), 50)
    .option(
      '--latency <kind=ms>',
      `how long a kind of I/O takes, as fs=95 or net=1-20 (${IO_KINDS.join(', ')})`,
      addLatency,
    )
    .option('--why', 'give the rule behind each step')
    .option('--full', 'leave no order, step or line out')
    .option('--json', 'print the result as JSON')
    .option('--html <file>', 'write a page that steps through each order')
    .option('--trace', 'include the traces in the JSON')
    .option(
      '--stall <ms>',
      'the longest hold-up from outside to allow for',
      numberIn(1, 1000),
      DEFAULT_PLAN.stallMs + 1,
    )
    .option('--seed <number>', 'the seed of Math.random and crypto', numberIn(0, 2 ** 31 - 1), 0)
    .option(
      '--max-schedules <count>',
      'stop searching after this many schedules',
      numberIn(1, 1e7),
      DEFAULT_PLAN.maxSchedules,
    )
    .option(
      '--max-seconds <seconds>',
      'stop searching after this long',
      numberIn(0, 86_400, false),
      DEFAULT_PLAN.maxSearchMs / 1000,
    )
    .option(
      '--max-callbacks <count>',
      'give up on a run after this many callbacks',
      numberIn(1, 1e9),
      DEFAULT_PLAN.maxCallbacks,
    )
    .option(
      '--timeout <seconds>',
      'give up on a run after this much real time',
      numberIn(0.1, 86_400, false),
      DEFAULT_PLAN.timeoutMs / 1000,
    )
    .option('--allow-writes', 'let the script change any file, in every run')
    .option('--allow-writes-in <folder>', 'let it change files in this folder', (folder, all: string[] | undefined) => [
      ...(all ?? []),
      folder,
    ])
    .option('--allow-child-processes', 'let it start processes and signal them')
    .option('--allow-connections', 'let it reach servers outside the simulation')
    .action(run);
}
