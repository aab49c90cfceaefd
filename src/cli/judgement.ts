import { type Command, Option } from 'commander';
import { type Comparison, compareCauses } from '../model/baseline.ts';
import { withIgnored } from '../model/ignore.ts';
import type { Recording } from '../model/recording.ts';
import { type Summary, summarize } from '../model/summary.ts';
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

export async function readBaseline({ baseline, ignore = [] }: JudgeOptions): Promise<Recording | undefined> {
  return baseline === undefined ? undefined : withIgnored(await readRecordings([baseline]), ignore);
}

export type Judgement = {
  recording: Recording;
  summary: Summary;
  comparisons: Comparison[] | undefined;
  failed: boolean;
};

export function judge(raw: Recording, baseline: Recording | undefined, options: JudgeOptions): Judgement {
  const recording = withIgnored(raw, options.ignore ?? []);
  const summary = summarize(recording);
  const counted = ({ causes, apart }: Summary) => (options.includeStartup ? [...causes, ...apart] : causes);
  const comparisons = baseline && compareCauses(counted(summary), counted(summarize(baseline)));
  const isBad = comparisons
    ? comparisons.some(({ change }) => change === 'new' || change === 'worse')
    : counted(summary).length > 0;
  return { recording, summary, comparisons, failed: Boolean(options.fail) && isBad };
}
