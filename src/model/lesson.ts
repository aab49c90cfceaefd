// A lesson of the course, and whether a script meets its goal. The lessons themselves are in examples/lessons.
import type { Explanation, IoKind } from './trace.ts';

/** In each text of a lesson, backticks mark code. */
export interface Lesson {
  /** Such as `late-timer`. Progress is stored under it. */
  id: string;
  chapter: string;
  title: string;
  intro: string;
  /** The name under which the script runs, and its text. */
  name: string;
  source: string;
  /** How many milliseconds each kind of I/O is made to take. */
  latencies?: Partial<Record<IoKind, number>>;
  /** In a lesson that runs under `loopscope run`: the lines among which the reader picks the one that blocks. */
  suspects?: number[];
  /** Shown once the reader has predicted. */
  answer: string;
  goal: Goal;
}

export interface Goal {
  text: string;
  hint: string;
  /** Each list is the beginnings of lines that every order must print, in that order. */
  prints: string[][];
  /** No order may print a line that begins so. */
  never?: string;
  /** Code that must stay, so that the goal is not met by deleting the problem. White space does not count. */
  keeps: string[];
  /** The script must have more than one order. */
  races?: true;
  /** No search of the script can be complete, as it has a real thread, so the orders that were found decide. */
  hasWorker?: true;
  /** A script that meets the goal. */
  solution: string;
}

const squeezed = (code: string) => code.replace(/\/\/.*|\s+/g, '').replaceAll('"', "'");

function unmetLines({ prints, never }: Goal, stdout: readonly string[]): string | undefined {
  if (never && stdout.some((line) => line.startsWith(never))) return `prints “${never}”`;
  for (const sequence of prints) {
    let at = -1;
    for (const [index, wanted] of sequence.entries()) {
      if (!stdout.some((line) => line.startsWith(wanted))) return `does not print “${wanted}”`;
      const after = at;
      at = stdout.findIndex((line, position) => position > after && line.startsWith(wanted));
      if (at < 0) return `prints “${wanted}” before “${sequence[index - 1]}”`;
    }
  }
  return undefined;
}

type Run = { stdout: readonly string[]; exitCode: number; problem?: unknown };

/** What still stands between the runs of `source` and the goal, as a sentence. Undefined if nothing does. */
export function unmetByRuns(goal: Goal, source: string, runs: readonly Run[]): string | undefined {
  const removed = goal.keeps.find((code) => !squeezed(source).includes(squeezed(code)));
  if (removed) return `Keep \`${removed}\` in the script.`;
  for (const [index, { stdout, exitCode, problem }] of runs.entries()) {
    const subject = runs.length > 1 ? `Order ${index + 1}` : 'The script';
    const miss = problem || exitCode !== 0 ? 'does not end cleanly' : unmetLines(goal, stdout);
    if (miss) return `${subject} ${miss}.`;
  }
  return goal.races && runs.length === 1 ? 'The script has only one order.' : undefined;
}

export function unmetByOrders(goal: Goal, source: string, { orders, bound }: Explanation): string | undefined {
  const doubt = bound && !goal.hasWorker ? `There may be other orders, which miss the goal: ${bound}.` : undefined;
  return unmetByRuns(goal, source, orders) ?? doubt;
}
