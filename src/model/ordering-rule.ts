// Says which of Node's rules puts one step of a run ahead of a later one.
import { fileAndLine, nameOf, type PlaceFormat } from './item-name.ts';
import { type Item, type ItemKind, isJob, itemAt, type Step, type Trace } from './trace.ts';

/** Two callbacks that were both waiting when `winner` was picked to run in `step`, and their names. */
interface Contest {
  readonly trace: Trace;
  readonly step: Step;
  readonly winner: Item;
  readonly rival: Item;
  readonly first: string;
  readonly second: string;
}

const PHASE_OF: Partial<Record<ItemKind, string>> = {
  timer: 'timers',
  pending: 'pending',
  pool: 'poll',
  kernel: 'poll',
  message: 'poll',
  immediate: 'check',
  close: 'close',
};
const MOST_LINKS = 4;

const ms = (value = 0) => `${Number(value.toFixed(1))} ms`;
const are = ({ winner, rival }: Contest, first: ItemKind, second = first) =>
  winner.kind === first && rival.kind === second;

/** In order: the first rule that returns a sentence is the one that applies. */
const RULES: ((contest: Contest) => string | false)[] = [
  ({ winner, rival, first, second }) =>
    rival.kind === 'exit' &&
    (winner.kind === 'exit'
      ? `Node emits 'beforeExit' whenever the loop runs dry, and 'exit' last of all.`
      : `Node comes to ${second} only once nothing is left to run, and ${first} was still to come.`),
  ({ rival, first, second }) =>
    !isJob(rival) &&
    !PHASE_OF[rival.kind] &&
    `Node comes to ${second} only when no tick or microtask is left, and ${first} was still to come.`,
  (contest) =>
    (are(contest, 'tick') || are(contest, 'microtask') || are(contest, 'immediate') || are(contest, 'pending')) &&
    `The ${contest.winner.kind} queue runs first in, first out, and ${contest.first} joined it before ${contest.second}.`,
  (contest) =>
    are(contest, 'tick', 'microtask') &&
    `Node empties the tick queue before it turns to microtasks, so the tick ${contest.first} runs before the microtask ${contest.second}.`,
  (contest) =>
    are(contest, 'microtask', 'tick') &&
    `${contest.second} was queued from inside a microtask${contest.rival.queuedAt === 0 ? ", which is where an ES module's body runs" : ''}. Node empties the microtask queue, with ${contest.first} in it, before it returns to ticks.`,
  ({ winner, rival, first, second }) =>
    isJob(winner) &&
    `After every callback Node runs all ticks and microtasks, such as ${first}, before the loop goes on to the ${rival.kind === 'timer' || rival.kind === 'immediate' ? rival.kind : 'callback'} ${second}.`,
  ({ winner, first, second }) =>
    !PHASE_OF[winner.kind] && `Node handles ${first} on the spot, before it goes on to ${second}.`,
  ({ rival, first, second }) =>
    isJob(rival) &&
    `A throw that 'uncaughtException' handles skips the ticks and microtasks behind its callback, so ${first} runs while ${second} still waits.`,
  (contest) => are(contest, 'timer') && betweenTimers(contest),
  (contest) =>
    are(contest, 'close') &&
    `Close callbacks run last in, first out, and ${contest.first} was queued after ${contest.second}.`,
  ({ rival, step, first, second }) =>
    rival.dueMs !== undefined &&
    rival.dueMs > step.timeMs + 1 &&
    `${second} is not due until ${ms(rival.dueMs)}. The loop does not wait for it, and runs ${first} at ${ms(step.timeMs)}.`,
  ({ rival, winner, first, second }) =>
    rival.kind === 'pool' &&
    (rival.startedAt ?? Infinity) > winner.leftAt! &&
    `${second} was still waiting for a pool thread when ${first} ran.`,
  (contest) => PHASE_OF[contest.rival.kind] === 'poll' && beforeIo(contest),
  ({ step, rival, first, second }) =>
    `The loop goes through its phases in a fixed order. It came to the ${step.phase} phase, which runs ${first}, before its next ${PHASE_OF[rival.kind]} phase, which runs ${second}.`,
];

function betweenTimers({ winner, rival, first, second }: Contest): string {
  if (winner.delayMs === rival.delayMs) {
    return `Timers of one duration share a list and fire in the order in which they were set, and ${first} was set before ${second}.`;
  }
  const [due, rivalDue] = [ms(winner.dueMs), ms(rival.dueMs)];
  if (winner.dueMs! < rival.dueMs!) {
    return `A timer counts from the moment it is set: ${first} is due at ${due}, and ${second} not until ${rivalDue}.`;
  }
  return `Node keeps one list of timers for each duration, and runs all that are due in one list before it looks at the next. The ${winner.delayMs} ms list had its turn first, so ${first}, due at ${due}, runs before ${second}, due at ${rivalDue}.`;
}

function beforeIo({ trace, step, winner, rival, first, second }: Contest): string {
  if (step.phase !== 'poll') {
    return `Only poll delivers I/O such as ${second}, and only once it has finished. The loop came to ${first} in the ${step.phase} phase before any poll found it ready.`;
  }
  const isSamePoll = trace.steps[rival.leftAt!]?.iteration === step.iteration;
  return isSamePoll && winner.kind !== rival.kind
    ? `One poll found both ready, and it delivers ${first} before ${second}.`
    : `Poll delivers I/O in the order in which it finishes, and ${first} finished while ${second} was still under way.`;
}

/** The callback in whose drain the job of `step` runs. */
function callbackBefore(trace: Trace, step: number): number {
  while (step > 0 && isJob(itemAt(trace, step) ?? { kind: 'script' })) step--;
  return step;
}

/** Whether a promise that was resolved with a promise held up `item`, or a job that led to it. */
function waitedForAdoption(trace: Trace, item: Item | undefined): boolean {
  for (; item?.kind === 'microtask'; item = itemAt(trace, item.queuedAt)) if (item.job === 'adoption') return true;
  return false;
}

/** Why step `ahead` runs before step `behind`. Each must run a callback. */
export function ruleBetween(trace: Trace, ahead: number, behind: number, format: PlaceFormat = fileAndLine): string {
  const name = (item: Item) => nameOf(trace, item, format);
  const winner = itemAt(trace, ahead)!;
  const last = itemAt(trace, behind)!;
  if (ahead === behind) {
    return `Both lines come from ${name(winner)}, whose code runs in order. A function that it calls runs on the spot, and so do a promise's executor, an event's listeners and an async function up to its first await.`;
  }
  if (winner.kind === 'script')
    return `The script runs to its end before any callback can, and so before ${name(last)}.`;

  // Go back from the later step to the callback that was already waiting when the earlier one ran.
  const links = [last];
  const waitsInAQueue = (item: Item) => isJob(item) || PHASE_OF[item.kind];
  for (let item = last; item.queuedAt >= ahead && waitsInAQueue(item) && itemAt(trace, item.queuedAt); ) {
    item = itemAt(trace, item.queuedAt)!;
    links.push(item);
    if (item === winner) break;
  }
  const rival = links.at(-1)!;
  const between = links.slice(1, -1).reverse();
  const then = between.length > MOST_LINKS ? [`${between.length} more callbacks`] : between.map(name);
  const chain =
    links.length > 1 && `${name(last)} is not queued until after ${[name(rival), ...then].join(', then ')}.`;
  const adoption =
    waitedForAdoption(trace, last) &&
    "Resolving a promise with another promise takes two more microtasks: one calls the inner promise's then, and one passes its result on.";
  if (rival === winner)
    return [chain, 'A callback runs to its end before anything that it queues.', adoption].filter(Boolean).join(' ');

  // A job that prints for a silent callback, as after `await setTimeout(5)`, is ahead because that callback is.
  const owner = callbackBefore(trace, ahead);
  const isSilent = !trace.output.some(({ step }) => step >= owner && step < ahead);
  const byOwner = isJob(winner) && PHASE_OF[rival.kind] && isSilent && rival.queuedAt < owner && itemAt(trace, owner);
  const picked = byOwner || winner;
  const contest = {
    trace,
    step: trace.steps[picked.leftAt!]!,
    winner: picked,
    rival,
    first: name(picked),
    second: name(rival),
  };
  const rule = RULES.map((each) => each(contest)).find(Boolean);
  return [rule, byOwner && `${name(winner)} follows straight after ${name(picked)}.`, chain, adoption]
    .filter(Boolean)
    .join(' ');
}
