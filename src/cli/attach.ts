import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { Attachment } from '../attach/attach.ts';
import { GUARD_COMMAND, runGuard } from '../attach/guard.ts';
import { listingText } from '../attach/listing.ts';
import { type NodeProcess, targetsFor } from '../attach/node-process.ts';
import { blame } from '../model/describe.ts';
import { LoopscopeError } from '../model/errors.ts';
import { printable } from '../model/format.ts';
import type { Recording, RecordingRecord } from '../model/recording.ts';
import { RecordingReader } from '../model/recording-reader.ts';
import { DEFAULT_THRESHOLD_MS, thresholdFrom } from '../monitor/host/options.ts';
import { checkPageTarget, readTemplate } from '../report/html.ts';
import { writeStallsPage } from '../report/html-stalls.ts';
import { pendingText } from '../report/pending-text.ts';
import { summaryText } from '../report/summary-text.ts';
import { painterFor } from '../report/terminal-text.ts';
import { judge } from './judgement.ts';
import { whileRecording } from './live-recording.ts';
import { secondsUpTo } from './seconds.ts';

const DEFAULT_SECONDS = 10;
const MAX_SECONDS = 600;
const MAX_CAUSES_BY_PROCESS = 5;
const REFUSED = 2;
/** Each ends the watch early. Ctrl-Z is among them, as a target cannot exit while its debugger is stopped. */
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGTSTP'] as const;

type Options = { duration: number; threshold?: string; json?: string; html?: string; yes?: boolean; source: boolean };

function pidFrom(text: string): number {
  if (!/^[1-9]\d{0,9}$/.test(text.trim())) throw new InvalidArgumentError('Give a process id, or none to list them');
  return Number(text);
}

export function addAttachCommand(program: Command): void {
  program
    .command('attach')
    .description('look into a running process: why it is stuck, what stalls it, or what holds it open')
    .argument('[pid]', 'a Node process, or one that started some; leave it out to list yours', pidFrom)
    .option(
      '--duration <seconds>',
      'how long to watch a process that is not stuck',
      secondsUpTo(MAX_SECONDS),
      DEFAULT_SECONDS,
    )
    .option('--threshold <ms>', `the shortest stall to report (default: ${DEFAULT_THRESHOLD_MS})`)
    .option('--json <file>', 'keep the recording')
    .option('--html <file>', 'write the report as one page that opens offline')
    .option('--no-source', 'leave source lines out of the findings and the recording')
    .option('-y, --yes', 'send SIGUSR1 without asking')
    .action(attach);
  program.command(GUARD_COMMAND, { hidden: true }).action(runGuard);
}

const say = (text: string) => console.error(`loopscope: ${printable(text)}`);

async function confirm(targets: NodeProcess[]): Promise<void> {
  const names = printable(targets.map(({ pid, title }) => `${title} (pid ${pid})`).join(', '));
  const risk = `Attaching sends SIGUSR1 to ${names}. Node then opens its debugger on loopback, which attach closes afterwards; but if the application has its own handler for that signal, the handler runs instead.`;
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw new LoopscopeError('LOOPSCOPE_NOT_CONFIRMED', `${risk} Add --yes to go ahead.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.on('close', () => resolve('')));
  say(risk);
  const answer = await Promise.race([terminal.question('Send it? [y/N] ').catch(() => ''), closed]);
  terminal.close();
  if (!/^y(?:es)?$/i.test(answer.trim()))
    throw new LoopscopeError('LOOPSCOPE_NOT_CONFIRMED', 'No signal was sent. Answer y to go ahead.');
}

/** The recording as text, which is empty if no process could be looked at. */
async function look(targets: NodeProcess[], thresholdMs: number, options: Options): Promise<string> {
  const attachment = new Attachment(targets, {
    durationMs: options.duration * 1000,
    thresholdMs,
    confirm: options.yes ? async () => {} : confirm,
    notify: say,
  });
  const end = () => attachment.stop.abort();
  for (const signal of ENDING_SIGNALS) process.once(signal, end);
  const outcomes = await attachment.run();
  for (const signal of ENDING_SIGNALS) process.off(signal, end);
  for (const refusal of new Set(outcomes.filter((outcome) => outcome instanceof LoopscopeError)))
    say(`${refusal.message} [${refusal.code}]`);
  const withoutSource = (record: RecordingRecord) => (options.source ? record : { ...record, excerpts: undefined });
  const records = outcomes.flatMap((outcome) => (outcome instanceof LoopscopeError ? [] : outcome));
  return records.map((record) => `${JSON.stringify(withoutSource(record))}\n`).join('');
}

async function record(file: string | undefined, work: () => Promise<string>): Promise<Recording> {
  if (file !== undefined) {
    const write = async (path: string) => appendFileSync(path, await work());
    return (await whileRecording(file, () => {}, write))[1];
  }
  // A container's temporary folder may be read-only.
  const reader = new RecordingReader();
  reader.write(await work());
  return reader.read();
}

function checkPage(file: string, recordingFile: string | undefined): void {
  checkPageTarget(file, recordingFile);
  try {
    readTemplate('stalls');
  } catch (error) {
    const message =
      'This copy of loopscope has no page beside it. Use --json, and `loopscope report --html` where it is installed.';
    throw new LoopscopeError('LOOPSCOPE_HTML_UNWRITABLE', message, { cause: error });
  }
}

async function attach(pid: number | undefined, options: Options): Promise<void> {
  if (process.platform !== 'linux') {
    const message =
      'attach needs Linux, whose /proc shows that a signal is safe. Start the program with `loopscope run`.';
    throw new LoopscopeError('LOOPSCOPE_NOT_LINUX', message);
  }
  // A terminal that has gone away must not keep a debug port from being closed.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  if (pid === undefined) return console.log(await listingText());
  const thresholdMs = thresholdFrom('The threshold', options.threshold ?? DEFAULT_THRESHOLD_MS);
  if (options.html !== undefined) checkPage(options.html, options.json);
  const targets = targetsFor(pid);
  const recording = await record(options.json, () => look(targets, thresholdMs, options));
  if (recording.headers.length === 0) return void (process.exitCode = REFUSED);

  const judgement = judge(recording, undefined, {});
  const { summary } = judgement;
  const paint = painterFor(process.stdout);
  const whose = summary.causes.slice(0, targets.length > 1 ? MAX_CAUSES_BY_PROCESS : 0).map(({ worst, findings }) => {
    const pids = [...new Set([worst, ...findings].map((finding) => finding.pid))];
    return printable(`In process ${pids.join(', ')}: ${blame(worst, summary.cwd) ?? 'a stall with no line named'}`);
  });
  const parts = [
    summaryText(summary, undefined, paint, { inFull: true }),
    whose.join('\n'),
    pendingText(recording.pending, recording.headers, 'is', paint),
  ];
  console.log(parts.filter(Boolean).join('\n\n'));
  if (options.html !== undefined) writeStallsPage(options.html, judgement);
}
