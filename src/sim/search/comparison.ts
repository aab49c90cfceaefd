// Compares a failing run with one that passes: which two things changed places, and where the runs part.
import { KernelEvent } from '../loop/kernel.ts';
import type { Operation } from '../loop/operation.ts';
import { conflict, PoolOperation } from '../loop/pool.ts';
import type { Call, Identities } from './identity.ts';
import type { ScheduleStep } from './schedule-recorder.ts';

/** Every pair of steps is looked at, so only those nearest to the failure are. */
const MAX_STEPS = 1000;

export interface IdentifiedRun {
  readonly steps: readonly ScheduleStep[];
  readonly identities: Identities;
}

interface KeyedStep extends ScheduleStep {
  readonly call: Call;
  /** The same in both runs. */
  readonly key: string;
}

function keyedSteps({ steps, identities }: IdentifiedRun): KeyedStep[] {
  const counts = new Map<string, number>();
  return steps.flatMap((step) => {
    const call = identities.callOf(step.operation.site);
    if (!call) return [];
    const name = `${call.key} ${step.isEffect} ${step.operation.code}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return [{ ...step, call, key: `${name} ${counts.get(name)}` }];
  });
}

const serverOf = (operation: Operation) => (operation instanceof KernelEvent ? operation.request.server : undefined);
const accessOf = ({ operation, isEffect }: ScheduleStep) =>
  isEffect && operation instanceof PoolOperation ? operation.request.access : undefined;

/** Connecting and closing seldom run the application's code. */
const bringsResult = ({ kind, code }: Operation) => kind === 'pool' || kind === 'timer' || code.startsWith('data on');

/** How likely it is that the order of these two matters. Zero if they cannot be compared. */
function weightOf(a: KeyedStep, b: KeyedStep): number {
  if (a.call === b.call) return 0;
  if (a.isEffect || b.isEffect) {
    const [one, other] = [accessOf(a), accessOf(b)];
    return one && other && conflict(one, other) ? 3 + Number(one.writes && other.writes) : 0;
  }
  if (serverOf(a.operation) !== undefined && serverOf(a.operation) === serverOf(b.operation)) return 3;
  if (!bringsResult(a.operation) || !bringsResult(b.operation)) return 0.5;
  return a.operation.code === b.operation.code && a.call.kind === b.call.kind ? 2 : 1;
}

/** The pair that most likely broke the run: `late` came after `early` in it, and before in the run that passes. */
export function swapOf(
  failing: IdentifiedRun,
  passing: IdentifiedRun,
): { late: KeyedStep; early: KeyedStep } | undefined {
  const places = new Map(keyedSteps(passing).map(({ key }, index) => [key, index]));
  const shared = keyedSteps(failing)
    .filter(({ key }) => places.has(key))
    .slice(-MAX_STEPS);
  const usual = shared.map(({ key }) => places.get(key)!);
  let best: { late: KeyedStep; early: KeyedStep; weight: number } | undefined;
  shared.forEach((late, index) => {
    for (let before = 0; before < index; before++) {
      const weight = usual[before]! > usual[index]! ? weightOf(late, shared[before]!) : 0;
      // Of equal pairs, the last is the nearest to the failure.
      if (weight > 0 && weight >= (best?.weight ?? 0)) best = { late, early: shared[before]!, weight };
    }
  });
  return best;
}

export function tellSwap({ late, early }: { late: KeyedStep; early: KeyedStep }, identities: Identities): string {
  const landed = late.isEffect || serverOf(late.operation) !== undefined;
  const text = `${identities.name(late.operation)} ${landed ? 'landed' : 'came'} after ${identities.name(early.operation)}.`;
  return text.replace(/^the /, 'The ');
}

/** The first callback that differs, and the one before it. */
export function tellParting(failing: IdentifiedRun, passing: IdentifiedRun): string | undefined {
  const callbacksOf = (run: IdentifiedRun) => keyedSteps(run).filter(({ isEffect }) => !isEffect);
  const [failed, passed] = [callbacksOf(failing), callbacksOf(passing)];
  const index = failed.findIndex(({ key }, each) => key !== passed[each]?.key);
  if (index < 0 || index >= passed.length) return undefined;
  const last = failed[index - 1];
  return [
    `The runs part ${last ? `after ${failing.identities.name(last.operation)}` : 'at their start'}. Next comes:`,
    `  - when it passes, ${passing.identities.name(passed[index]!.operation)}`,
    `  - when it fails, ${failing.identities.name(failed[index]!.operation)}`,
  ].join('\n');
}
