import { once } from 'node:events';
import { EMPTY_TRACE, type Explanation, type Order } from '../model/trace.ts';
import { checkThisNode, USUAL_LATENCIES } from '../sim/api/enumerate.ts';
import { Enumeration, type Found, type SearchLimits, type SearchProgress } from './enumeration.ts';
import type { ScriptSettings } from './protocol.ts';
import { Scratch } from './scratch.ts';
import { verify } from './verify.ts';

export interface ExplainPlan extends ScriptSettings, SearchLimits {
  /** How many orders get a trace. */
  readonly maxTraces: number;
  /** How often to run the script on real Node. */
  readonly verifyRuns: number;
  /** Picks an order that is traced even if it is not among the first. */
  readonly alsoTrace?: (orders: readonly Pick<Order, 'stdout'>[]) => number;
  readonly onProgress?: (progress: SearchProgress | { readonly realRuns: number }) => void;
  /** Is given the ordinary order, traced, before the search for others begins. Not called if there can be no others. */
  readonly onFirstOrder?: (explanation: Explanation) => void;
  /** Ends the search and its processes, and rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

const PROGRESS_MS = 200;

function toOrder({ result, parent }: Found, indices: Map<Found | undefined, number>): Order {
  const { stdout, stderr, exitCode, problem, trace = EMPTY_TRACE } = result;
  const decision = trace.decisions.findLast(({ ordinaryAnswer }) => ordinaryAnswer !== undefined);
  const from = indices.get(parent);
  const parting =
    decision && from !== undefined ? { ...decision, from, otherAnswer: decision.ordinaryAnswer! } : undefined;
  return { stdout, stderr, exitCode, problem, parting, trace };
}

/** Finds each output that a script can give. */
export async function explain(plan: ExplainPlan): Promise<Explanation> {
  const { maxTraces, verifyRuns, alsoTrace, onProgress, onFirstOrder, signal, maxSchedules, maxSearchMs, ...settings } =
    plan;
  signal?.throwIfAborted();
  checkThisNode();
  const scratch = new Scratch();
  const search = new Enumeration(settings, scratch);
  const ticker = setInterval(() => onProgress?.(search.progress), PROGRESS_MS);

  function explanationOf(found: Found[], complete: boolean): Explanation {
    const indices = new Map(found.map((order, index) => [order, index]));
    const assumed = { ...USUAL_LATENCIES, ...plan.latencies };
    const latencies = Object.fromEntries(Array.from(search.ioKinds, (kind) => [kind, assumed[kind]]));
    return {
      script: plan.script,
      nodeVersion: process.versions.node,
      complete,
      bound: search.bound,
      schedules: search.schedules,
      stallMs: plan.stallMs,
      latencies,
      orders: found.map((order) => toOrder(order, indices)),
    };
  }

  async function showFirst(first: Found): Promise<void> {
    await search.trace(first);
    onFirstOrder?.(explanationOf([first], false));
  }

  async function findAll(): Promise<Explanation> {
    await search.run({ maxSchedules, maxSearchMs }, onFirstOrder && showFirst);
    const found = search.orders;
    const chosen = alsoTrace?.(found.map(({ result }) => result));
    const firstProblem = found.findIndex(({ result }) => result.problem);
    for (const [index, order] of found.entries()) {
      if (index < maxTraces || index === chosen || index === firstProblem) await search.trace(order);
    }
    search.close();
    clearInterval(ticker);

    const explanation = explanationOf(found, search.bound === undefined);
    if (verifyRuns === 0 || firstProblem >= 0) return explanation;
    const results = found.map(({ result }) => result);
    const { counts, ...verification } = await verify(settings, scratch, results, verifyRuns, onProgress);
    explanation.orders.forEach((order, index) => (order.observed = counts[index]));
    return { ...explanation, verification };
  }

  try {
    const aborted = signal ? [once(signal, 'abort').then(() => Promise.reject(signal.reason))] : [];
    return await Promise.race([findAll(), ...aborted]);
  } finally {
    clearInterval(ticker);
    search.close();
    scratch[Symbol.dispose]();
  }
}
