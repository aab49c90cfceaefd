import type { Comparison } from '../model/baseline.ts';
import type { Cause } from '../model/causes.ts';
import { blame } from '../model/describe.ts';
import { formatMs, formatPercent, formatPlace, plural, printable } from '../model/format.ts';
import { type Summary, verdictSentence } from '../model/summary.ts';
import type { Paint } from './terminal-text.ts';

const MAX_ROWS = 15;
const MAX_SIDE_ROWS = 5;
const MAX_ROUTES = 3;

function describe({ worst, findings }: Cause, cwd: string): string {
  const routes = [...new Set(findings.flatMap(({ route }) => route ?? []))];
  const context = [
    worst.kind !== 'block' && worst.kind !== 'paused' && worst.kind,
    worst.activity === 'many-callbacks' && 'many callbacks',
    worst.ongoing && 'never ended',
    worst.launcher && 'launcher',
    ...routes.slice(0, MAX_ROUTES),
    routes.length > MAX_ROUTES && plural(routes.length - MAX_ROUTES, 'more route'),
  ].filter(Boolean);
  const unnamed =
    worst.kind === 'paused'
      ? 'the process did not run'
      : worst.activity === 'module-loading'
        ? 'loading modules'
        : 'no line named';
  return printable(`${blame(worst, cwd) ?? unnamed}${context.length > 0 ? ` (${context.join(', ')})` : ''}`);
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

/** The verdict, the causes ranked by time lost, and the loop's figures. */
export function summaryText(summary: Summary, comparisons: Comparison[] | undefined, paint: Paint): string {
  const { cwd } = summary;
  const changes = new Map(comparisons?.map(({ cause, change }) => [cause, change]));
  const mark = (cause: Cause) => {
    const change = changes.get(cause);
    return change ? `${paint(change === 'new' || change === 'worse' ? 'red' : 'green', `[${change}]`)} ` : '';
  };
  const section = (title: string, causes: Cause[]) =>
    causes.length > 0 ? [paint('dim', title), ...table(causes, MAX_SIDE_ROWS, cwd, mark)] : [];
  const busiest = summary.busiest.map(
    (line) => `${formatMs(line.ms).padStart(9)}  ${printable(`${line.function} at ${formatPlace(line, cwd)}`)}`,
  );
  const isBusy = summary.verdict === 'overloaded' || summary.verdict === 'busy';
  return [
    paint('bold', `loopscope: ${verdictSentence(summary)}`),
    ...(summary.causes.length > 0
      ? [paint('dim', '     lost  times    worst  cause'), ...table(summary.causes, MAX_ROWS, cwd, mark)]
      : []),
    ...(isBusy && busiest.length > 0 ? [paint('dim', 'Busiest lines'), ...busiest] : []),
    ...section(
      'Fixed since the baseline',
      comparisons?.flatMap(({ cause, change }) => (change === 'fixed' ? cause : [])) ?? [],
    ),
    ...section('Start-up and launchers', summary.apart),
    ...section('Expected or ignored', summary.expected),
    ...section('Suspended', summary.suspensions),
    ...loopFigures(summary),
  ].join('\n');
}
