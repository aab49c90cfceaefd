import { constants } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { ignoring } from '../model/ignore.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { DEFAULT_THRESHOLD_MS, thresholdFrom } from '../monitor/host/options.ts';
import { checkPageTarget } from '../report/html.ts';
import { writeStallsPage } from '../report/html-stalls.ts';
import { LiveFindings } from '../report/live-findings.ts';
import { summaryText } from '../report/summary-text.ts';
import { painterFor } from '../report/terminal-text.ts';
import { type CommandLine, commandLineFor, type Ending, runCommand, withPreload } from './child-command.ts';
import { ExitExplanation, TIMED_OUT_STATUS, timeoutOption } from './exit-explanation.ts';
import { addJudgeOptions, announce, type JudgeOptions, judge, readBaseline } from './judgement.ts';
import { whileRecording } from './live-recording.ts';
import { whileTracing } from './trace-file.ts';

type RunOptions = JudgeOptions & {
  threshold?: string;
  json?: string;
  trace?: string;
  timeout?: number;
  source: boolean;
};

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description('run a script or command, and name the lines that block its event loop')
    .usage('[options] (script [args] | -- command…)')
    .argument('<command...>', 'a script for Node, or any command after --')
    .passThroughOptions()
    .option('--threshold <ms>', `the shortest stall to report (default: ${DEFAULT_THRESHOLD_MS})`)
    .addOption(timeoutOption())
    .option('--json <file>', 'keep the recording')
    .option('--trace <file>', 'write each callback, with its phase and request, for Perfetto')
    .option('--no-source', 'leave source lines out of the findings and the recording');
  addJudgeOptions(command).action(run);
}

async function run(operands: CommandLine, options: RunOptions): Promise<void> {
  const thresholdMs = thresholdFrom(
    'The threshold',
    options.threshold ?? (process.env.LOOPSCOPE_THRESHOLD_MS || DEFAULT_THRESHOLD_MS),
  );
  const commandLine = commandLineFor(operands, process.argv.at(-operands.length - 1) === '--');
  if (options.html !== undefined) checkPageTarget(options.html, options.json);
  const baseline = await readBaseline(options);
  // A reader that has gone away, as `head` does, must not end the run.
  process.stderr.on('error', () => {});
  const paint = painterFor(process.stderr);
  const live = new LiveFindings(process.cwd(), paint, ignoring(options.ignore ?? []));
  const exits = new ExitExplanation(options.timeout, paint);

  const show = (record: RecordingRecord) => {
    const text = exits.textFor(record) ?? live.textFor(record);
    if (text) console.error(text);
  };
  const [ended, recording] = await whileTracing(options.trace, [options.json, options.html], (traceFile) =>
    whileRecording(options.json, show, (json, lossMarker) =>
      runCommand(
        commandLine,
        {
          ...process.env,
          NODE_OPTIONS: withPreload(process.env.NODE_OPTIONS, join(import.meta.dirname, 'run-preload.cjs')),
          LOOPSCOPE_RUN: JSON.stringify({ json, lossMarker, thresholdMs, source: options.source, traceFile }),
        },
        (child) => exits.watch(child),
      ),
    ),
  );

  const ending = exits.hasTimedOut ? { status: TIMED_OUT_STATUS, signal: null } : ended;
  if (recording.headers.length === 0) {
    const message = `${operands[0]} started no Node process that could be watched. Run a command that starts Node 20.19 or later and passes NODE_OPTIONS on.`;
    console.error(`loopscope: ${message} [LOOPSCOPE_NO_NODE_PROCESS]`);
    return endAs(ending, options.fail ? 2 : 0);
  }
  const judgement = judge(recording, baseline, options);
  console.error(`\n${summaryText(judgement.summary, judgement.comparisons, paint)}`);
  const explanation = exits.finalText(recording);
  if (explanation) console.error(`\n${explanation}`);
  if (options.html !== undefined) writeStallsPage(options.html, judgement);
  announce(judgement);
  endAs(ending, judgement.status);
}

/** Ends as the command did, or with `statusIfClean`. */
function endAs({ status, signal }: Ending, statusIfClean: number): void {
  process.exitCode = signal ? 128 + constants.signals[signal] : status || statusIfClean;
  // Those that dump core or open the inspector would do so to this process.
  if (signal && /^SIG(?:INT|TERM|HUP|KILL|USR2|ALRM)$/.test(signal))
    process.stderr.write('', () => process.kill(process.pid, signal));
}
