import { type Comparison, isRegression } from '../model/baseline.ts';
import { type Cause, OTHER } from '../model/causes.ts';
import { blame } from '../model/describe.ts';
import { formatMs, formatPercent, plural, printable } from '../model/format.ts';
import { busyLineText, unlistedRows } from '../model/load.ts';
import { type Summary, verdictSentence } from '../model/summary.ts';
import { causeText } from './finding-text.ts';
import { routesText } from './routes-text.ts';
import type { Paint } from './terminal-text.ts';

const MAX_ROWS = 15;
const MAX_SIDE_ROWS = 5;
const MAX_ROUTES = 3;
const CAUSES_IN_FULL = 5;
const CAUSES_IN_BRIEF = 3;

export const NO_FINDINGS =
  'The input holds no findings. Either nothing stalled, or the monitor does not write to this log.';

export function nameWithoutLine({ kind, activity, rule, runQueueMs }: Cause['worst']): string {
  if (rule === OTHER) return 'other causes';
  if (activity === 'monitor') return 'loopscope itself';
  if (kind === 'paused') return runQueueMs ? 'waiting for a core' : 'the process did not run';
  return activity === 'module-loading' ? 'loading modules' : 'no line named';
}

function describe(cause: Cause, cwd: string): string {
  const { worst } = cause;
  const routes = cause.routes.flatMap(({ route }) => route ?? []);
  const context = [
    worst.call && worst.package,
    worst.rule === 'no-core' && `${formatMs(cause.ownMs / cause.count)} of work each time`,
    worst.kind !== 'block' && worst.kind !== 'paused' && worst.kind,
    worst.activity === 'many-callbacks' && 'many callbacks',
    worst.ongoing && 'never ended',
    worst.launcher && 'launcher',
    ...routes.slice(0, MAX_ROUTES),
    routes.length > MAX_ROUTES && plural(routes.length - MAX_ROUTES, 'more route'),
  ].filter(Boolean);
  return printable(
    `${blame(worst, cwd) ?? nameWithoutLine(worst)}${context.length > 0 ? ` (${context.join(', ')})` : ''}`,
  );
}

function table(causes: Cause[], maxRows: number, cwd: string, mark: (cause: Cause) => string): string[] {
  const rows = causes.slice(0, maxRows).map((cause) => {
    const figures =
      formatMs(cause.totalMs).padStart(9) + `${cause.count}×`.padStart(7) + formatMs(cause.maxMs).padStart(9);
    return `${figures}  ${mark(cause)}${describe(cause, cwd)}`;
  });
  return causes.length > maxRows ? [...rows, `  and ${causes.length - maxRows} more`] : rows;
}

function loopFigures({ delay, utilization, poolWaitMs, processes }: Summary): string[] {
  if (delay.count === 0) return [];
  const figures = [
    `Delay p50 ${formatMs(delay.p50Ms)}, p90 ${formatMs(delay.p90Ms)}, p99 ${formatMs(delay.p99Ms)}, max ${formatMs(delay.maxMs)}.`,
    `Utilization ${formatPercent(utilization)}.`,
    poolWaitMs !== null && `Longest pool wait ${formatMs(poolWaitMs)}.`,
    processes > 1 && `${processes} processes.`,
  ];
  return [figures.filter(Boolean).join(' ')];
}

/** The costliest causes with their fixes, the verdict, all causes ranked by time lost, and the loop's figures. */
export function summaryText(
  summary: Summary,
  comparisons: Comparison[] | undefined,
  paint: Paint,
  { inFull = false } = {},
): string {
  const { cwd } = summary;
  const changes = new Map(comparisons?.map(({ cause, change }) => [cause, change]));
  const mark = (cause: Cause) => {
    const change = changes.get(cause);
    return change ? `${paint(isRegression({ change }) ? 'red' : 'green', `[${change}]`)} ` : '';
  };
  const section = (title: string, causes: Cause[]) =>
    causes.length > 0 ? [paint('dim', title), ...table(causes, MAX_SIDE_ROWS, cwd, mark)] : [];
  const lines = summary.busiest.map((line) => ({ ms: line.ms, name: busyLineText(line, cwd).join(' ') }));
  const busiest = [...lines, ...unlistedRows(summary)].map(
    ({ ms, name }) => `${formatMs(ms).padStart(9)}  ${printable(name)}`,
  );
  const isBusy = summary.load === 'overloaded' || summary.load === 'busy';
  const regressions = comparisons?.filter(isRegression) ?? [];
  // What failed the gate comes first, however little it cost.
  const shown = [...new Set([...regressions.map(({ cause }) => cause), ...summary.causes])];
  return [
    ...shown
      .slice(0, inFull ? CAUSES_IN_FULL : CAUSES_IN_BRIEF)
      .map((cause) => `${causeText(cause, cwd, paint, inFull)}\n`),
    paint('bold', `loopscope: ${verdictSentence(summary)}`),
    ...(summary.causes.length > 0
      ? [paint('dim', '     lost  times    worst  cause'), ...table(summary.causes, MAX_ROWS, cwd, mark)]
      : []),
    ...regressions.flatMap(({ cause, reason }) =>
      reason
        ? printable(`Worse than the baseline: ${blame(cause.worst, cwd) ?? nameWithoutLine(cause.worst)}, ${reason}.`)
        : [],
    ),
    ...(isBusy || (summary.verdict === 'blocked' && lines.length > 0)
      ? [paint('dim', 'Busiest lines'), ...busiest]
      : []),
    ...section(
      'Fixed since the baseline',
      comparisons?.flatMap(({ cause, change }) => (change === 'fixed' ? cause : [])) ?? [],
    ),
    ...section('Start-up and launchers', summary.startUp),
    ...section('Expected or ignored', summary.expected),
    ...section('Suspended', summary.suspensions),
    ...routesText(summary.routes, cwd, paint),
    ...loopFigures(summary),
  ].join('\n');
}
