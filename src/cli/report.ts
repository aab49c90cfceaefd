import v8 from 'node:v8';
import type { Command } from 'commander';
import { DETAIL } from '../model/recording-reader.ts';
import { checkPageTarget } from '../report/html.ts';
import { writeStallsPage } from '../report/html-stalls.ts';
import { pendingText } from '../report/pending-text.ts';
import { summaryJson } from '../report/summary-json.ts';
import { NO_FINDINGS, summaryText } from '../report/summary-text.ts';
import { painterFor } from '../report/terminal-text.ts';
import { MapFolder } from '../source/map-folder.ts';
import { addJudgeOptions, announce, type JudgeOptions, judge, readBaseline } from './judgement.ts';
import { readRecordings } from './recordings.ts';

type ReportOptions = JudgeOptions & { json?: boolean; sourceMaps?: string };

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description('summarise and merge recordings, or pick findings out of logs')
    .argument('<recordings...>', 'recordings or log files, plain or gzipped; - reads standard input')
    .option('--json', 'print the summary as JSON')
    .option('--source-maps <folder>', 'map lines with the source maps in this folder, for code that ran without them');
  addJudgeOptions(command).action(report);
}

async function report(paths: string[], options: ReportOptions): Promise<void> {
  if (options.html !== undefined) checkPageTarget(options.html);
  // Little of what is read is kept, but V8 would let the heap grow to several times that before it collects.
  else v8.setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=40');
  const maps = options.sourceMaps === undefined ? undefined : new MapFolder(options.sourceMaps);
  const baseline = await readBaseline(options, maps?.revise);
  const recording = await readRecordings(
    paths,
    options.html === undefined ? DETAIL.summary : DETAIL.page,
    maps?.revise,
  );
  const judgement = judge(recording, baseline, options);
  if (maps && !maps.wasUsed && recording.findings.length > 0)
    console.error(
      `loopscope: No source map in ${options.sourceMaps} fits a file of the recording, so its lines are unchanged.`,
    );

  const { summary, comparisons, status } = judgement;
  if (options.json) console.log(JSON.stringify(summaryJson(summary, comparisons, status !== 0), null, 2));
  else if (summary.processes + recording.findings.length + recording.repeats.length + recording.routes.length === 0)
    console.log(`loopscope: ${NO_FINDINGS}`);
  else console.log(summaryText(summary, comparisons, painterFor(process.stdout), { inFull: true }));
  const pending = options.json
    ? ''
    : pendingText(recording.pending, recording.headers, 'was', painterFor(process.stdout));
  if (pending) console.log(pending);
  announce(judgement, options.json ? console.error : console.log);
  if (options.html !== undefined) writeStallsPage(options.html, judgement);
  process.exitCode = status;
}
