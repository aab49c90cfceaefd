import { plural, printable } from '../model/format.ts';
import type { Paint } from '../report/terminal-text.ts';
import type { Outcome, TestReport } from './outcomes.ts';

const MAX_MESSAGE_LINES = 8;
const MAX_LISTED = 5;
const MAX_REASONS = 20;

function indented(text: string, spaces: number, maxLines = Infinity): string[] {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  const kept = lines.length > maxLines ? [...lines.slice(0, maxLines), '…'] : lines;
  return kept.map((line) => ' '.repeat(spaces) + printable(line));
}

const titleOf = ({ file, name }: TestReport): string => printable(`${file} > ${name}`);

function raceLines(test: TestReport, index: number, paint: Paint, wantsPages: boolean): string[] {
  const heading = `${index + 1}. ${titleOf(test)}`;
  return [
    `${paint(['bold', test.known ? 'yellow' : 'red'], heading)}${test.known ? ' (known)' : ''}`,
    ...indented(`It ${test.trigger}:`, 3),
    ...indented(test.reason ?? '', 5, MAX_MESSAGE_LINES).map((line) => paint('dim', line)),
    ...indented(test.story ?? '', 3),
    ...indented(`Replay${test.bestEffort ? ' (best-effort)' : ''}: ${test.command}`, 3),
    ...indented(
      wantsPages ? `Page: ${test.page ?? 'none was written. To try again, add --html to the replay.'}` : '',
      3,
    ),
    '',
  ];
}

function unexploredLines(tests: readonly TestReport[]): string[] {
  const byReason = new Map<string, TestReport[]>();
  for (const test of tests) {
    const key = test.allow?.join() || test.reason!.split('\n')[0]!;
    byReason.set(key, [...(byReason.get(key) ?? []), test]);
  }
  const lines = [...byReason.values()]
    .slice(0, MAX_REASONS)
    .flatMap((group) => [
      ...group.slice(0, MAX_LISTED).map((test) => `  ${titleOf(test)}`),
      ...(group.length > MAX_LISTED ? [`  and ${group.length - MAX_LISTED} more`] : []),
      ...indented(group[0]!.reason!, 4, 3),
    ]);
  if (byReason.size > MAX_REASONS)
    lines.push(`  There are ${byReason.size - MAX_REASONS} more reasons. --json lists all.`);
  const flags = new Set(tests.flatMap(({ allow = [] }) => allow));
  if (flags.size > 1 && byReason.size > 1)
    lines.push(printable(`  To allow all of that, pass ${[...flags].join(' ')}`));
  return [...lines, ''];
}

export function reportText(tests: readonly TestReport[], seconds: number, paint: Paint, wantsPages: boolean): string {
  const of = (outcome: Outcome) => tests.filter((test) => test.outcome === outcome);
  const [races, failed, unexplored, passed] = [of('race'), of('failed'), of('unexplored'), of('passed')];
  const section = (title: string, count: number, lines: () => string[]) =>
    count > 0 ? [paint('bold', title), ...lines()] : [];
  const known = races.filter((test) => test.known).length;
  const complete = passed.filter((test) => test.complete).length;
  const counts = [
    `${plural(races.length, 'race')}${known > 0 ? ` (${known} known)` : ''}`,
    `${failed.length} failed`,
    `${passed.length} passed${complete > 0 ? ` (${complete} in every order)` : ''}`,
    `${unexplored.length} unexplored`,
  ];
  const runs = tests.reduce((sum, test) => sum + test.runs, 0);
  return [
    '',
    ...section('Passed on the real loop, and not explored', unexplored.length, () => unexploredLines(unexplored)),
    ...section('Failed', failed.length, () => [
      ...failed.flatMap((test) => [`  ${titleOf(test)}`, ...indented(test.reason ?? '', 4, 3)]),
      '',
    ]),
    ...section('Races, the likeliest first', races.length, () =>
      races.flatMap((test, index) => raceLines(test, index, paint, wantsPages)),
    ),
    `loopscope: ${plural(tests.length, 'test')}: ${counts.join(', ')}. ${plural(runs, 'run')} in ${seconds.toFixed(1)} s.`,
  ].join('\n');
}
