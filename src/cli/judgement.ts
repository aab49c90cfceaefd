import { type Command, Option } from 'commander';
import { type Comparison, compareRuns, isRegression } from '../model/baseline.ts';
import { printable } from '../model/format.ts';
import { withIgnored } from '../model/ignore.ts';
import type { Recording } from '../model/recording.ts';
import { DETAIL, type Revise } from '../model/recording-reader.ts';
import { lostSentences, type Summary, summarize } from '../model/summary.ts';
import { annotation } from '../report/annotations.ts';
import { readRecordings } from './recordings.ts';

export type JudgeOptions = {
  fail?: boolean;
  includeStartup?: boolean;
  ignore?: string[];
  baseline?: string;
  html?: string;
};

/** The options that `run` and `report` share. */
export function addJudgeOptions(command: Command): Command {
  return command
    .option('--fail', 'exit with 1 if the loop was stalled')
    .addOption(
      new Option('--include-startup', 'like --fail, and count start-up and launchers too').implies({ fail: true }),
    )
    .option(
      '--ignore <file|package>',
      'list its stalls as known, and never fail on them; repeatable',
      (pattern, earlier?: string[]) => [...(earlier ?? []), pattern],
    )
    .option('--baseline <file>', 'compare with an earlier recording; only new or worse causes fail')
    .option('--html <file>', 'write the report as one page that opens offline');
}

export async function readBaseline(
  { baseline, ignore = [] }: JudgeOptions,
  revise?: Revise,
): Promise<Recording | undefined> {
  return baseline === undefined
    ? undefined
    : withIgnored(await readRecordings([baseline], DETAIL.summary, revise), ignore);
}

export type Judgement = {
  recording: Recording;
  summary: Summary;
  comparisons: Comparison[] | undefined;
  /** The causes that fail the gate. */
  failures: Comparison[];
  /** 1 for such a cause, 2 if there is none but evidence is missing, and otherwise 0, as it always is without `--fail`. */
  status: 0 | 1 | 2;
};

export function judge(raw: Recording, baseline: Recording | undefined, options: JudgeOptions): Judgement {
  const recording = withIgnored(raw, options.ignore ?? []);
  const summary = summarize(recording);
  const counted = (run: Summary) =>
    options.includeStartup ? { ...run, causes: [...run.causes, ...run.startUp] } : run;
  const comparisons = baseline && compareRuns(counted(summary), counted(summarize(baseline)));
  const regressions =
    comparisons?.filter(isRegression) ??
    counted(summary).causes.map((cause): Comparison => ({ change: 'new', cause, before: null, reason: null }));
  const failures = options.fail ? regressions : [];
  const status = failures.length > 0 ? 1 : options.fail && summary.lost.length > 0 ? 2 : 0;
  return { recording, summary, comparisons, failures, status };
}

/** Says on stderr what evidence is missing, and in GitHub Actions marks each failure on its line. */
export function announce(
  { summary, failures, status }: Judgement,
  annotate: (line: string) => void = console.log,
): void {
  for (const sentence of lostSentences(summary.lost)) console.error(`loopscope: ${printable(sentence)}`);
  if (status === 2)
    console.error(
      'loopscope: --fail cannot pass without that evidence. Record or export it again. [LOOPSCOPE_EVIDENCE_LOST]',
    );
  if (process.env.GITHUB_ACTIONS !== 'true') return;
  for (const failure of failures) annotate(annotation(failure, summary.cwd, process.env.GITHUB_WORKSPACE));
}
