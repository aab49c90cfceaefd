// Turns what is known about each test into the report that `--json` writes.
import type { Need, VirtualResult } from './events.ts';
import type { Suite, SuiteTest } from './suite.ts';

export type Outcome = 'passed' | 'race' | 'failed' | 'unexplored';

export interface TestReport {
  name: string;
  file: string;
  outcome: Outcome;
  /** On the virtual loop. For a race, up to the run that found it. */
  runs: number;
  /** Why it failed, or why it was not explored. */
  reason: string | null;
  story: string | null;
  replay: string | null;
  /** Every order was tried. */
  complete?: boolean;
  incompleteBecause?: string;
  /** For a race: how little it takes, the command that replays it, and its page. */
  trigger?: string;
  command?: string;
  page?: string;
  bestEffort?: boolean;
  /** The race is in the baseline. */
  known?: boolean;
  /** The flags that would let it be explored. */
  allow?: string[];
}

export interface ReportContext {
  replayOf(test: SuiteTest, schedule: string): { replay: string; command: string };
  isKnown(test: SuiteTest): boolean;
}

function flagOf({ permission, target }: Need): string[] {
  if (permission === 'childProcesses') return ['--allow-child-processes'];
  if (permission === 'escapes') return ['--allow-escapes'];
  return [`--allow-${permission === 'writes' ? 'writes-in' : 'connections'}=${target ?? 'all'}`];
}

function whyUnexplored(result: VirtualResult | undefined): string {
  switch (result?.kind) {
    case 'stopped':
      return result.message;
    case 'unrepeatable':
      return `It failed when it was repeated, but not again in a new process, so its runs share state: ${result.message}`;
    case 'failed':
    case 'diverged':
      return `It fails on the virtual loop: ${result.message}`;
    default:
      return 'The search ended before it got to this test.';
  }
}

function unexplored(suite: Suite, test: SuiteTest): Partial<TestReport> {
  const { virtual } = test;
  const refused = virtual?.kind === 'stopped' ? virtual.needs : [];
  // A run stops at its first refusal. The first pass showed which other servers its file uses.
  const others = refused.some(({ permission }) => permission === 'connections') ? suite.usedBy(test) : [];
  const allow = [...new Set([...refused, ...others].flatMap(flagOf))];
  const advice = allow.length > 0 ? ` To explore it, pass ${allow.join(' ')}.` : '';
  return { outcome: 'unexplored', reason: whyUnexplored(virtual) + advice, allow };
}

function verdictOf(suite: Suite, test: SuiteTest, context: ReportContext): Partial<TestReport> {
  // A subtest is explored as a part of the test that it runs within.
  const unit = suite.find(test.launchId, test.within) ?? test;
  const { virtual } = unit;
  const { first } = test;
  if (virtual?.kind === 'race' && (unit === test || virtual.failedWithin?.includes(test.id))) {
    const { message: reason, story, schedule, trigger, page, isBestEffort: bestEffort } = virtual;
    const known = context.isKnown(test);
    const replay = context.replayOf(unit, schedule);
    return { outcome: 'race', reason, story, ...replay, trigger: trigger.text, page, bestEffort, known };
  }
  if (first?.state !== 'passed' && !unit.isCleared) {
    const didNotEnd = suite.setUpFailureOf(test) ?? 'The runner stopped before this test had a result.';
    return { outcome: 'failed', reason: first?.message ?? didNotEnd };
  }
  if (virtual?.kind === 'passed')
    return { outcome: 'passed', complete: virtual.isComplete, incompleteBecause: virtual.incompleteBecause };
  return virtual?.kind === 'race' ? { outcome: 'passed', complete: false } : unexplored(suite, unit);
}

/** Races come first, the likeliest at the top. The other tests keep the runner's order. */
export function reportsOf(suite: Suite, tests: readonly SuiteTest[], context: ReportContext): TestReport[] {
  const ranked = tests.map((test) => {
    const { virtual, runs } = suite.find(test.launchId, test.within) ?? test;
    const blank = {
      name: test.name,
      file: test.file,
      outcome: 'failed',
      runs,
      reason: null,
      story: null,
      replay: null,
    };
    const report = { ...blank, ...verdictOf(suite, test, context) } as TestReport;
    return {
      report,
      rank: report.outcome === 'race' && virtual?.kind === 'race' ? virtual.trigger.rank : Number.MAX_VALUE,
    };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ report }) => report);
}
