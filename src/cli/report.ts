import type { Command } from 'commander';
import { findingText } from '../report/finding-text.ts';
import { checkPageTarget } from '../report/html.ts';
import { writeStallsPage } from '../report/html-stalls.ts';
import { summaryText } from '../report/summary-text.ts';
import { painterFor } from '../report/terminal-text.ts';
import { addJudgeOptions, type JudgeOptions, judge, readBaseline } from './judgement.ts';
import { readRecordings } from './recordings.ts';

const CAUSES_IN_FULL = 5;

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description('summarise and merge recordings, or pick findings out of logs')
    .argument('<recordings...>', 'recordings or log files; - reads standard input');
  addJudgeOptions(command).action(report);
}

async function report(paths: string[], options: JudgeOptions): Promise<void> {
  if (options.html !== undefined) checkPageTarget(options.html);
  const baseline = await readBaseline(options);
  const { recording, summary, comparisons, failed } = judge(await readRecordings(paths), baseline, options);
  const paint = painterFor(process.stdout);
  if (recording.headers.length + recording.findings.length === 0) {
    console.log(
      'loopscope: The input holds no findings. Either nothing stalled, or the monitor does not write to this log.',
    );
  } else {
    for (const { worst } of summary.causes.slice(0, CAUSES_IN_FULL))
      console.log(`${findingText(worst, summary.cwd, paint)}\n`);
    console.log(summaryText(summary, comparisons, paint));
  }
  if (options.html !== undefined) writeStallsPage(options.html, { recording, summary, comparisons });
  if (failed) process.exitCode = 1;
}
