// One execution of a command under a plan.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EventReader, type Launch, type StampedEvent } from './events.ts';
import { LAUNCH_VARIABLE, PLAN_VARIABLE, type Plan } from './plan.ts';

const POLL_MS = 50;
const MAX_FILE_ARGUMENTS = 200;

export type RoundPlan = Omit<Plan, 'commandPid' | 'eventFolder' | 'temporaryFolder'>;
type Listener = (event: StampedEvent) => void;

/** Calls `start` with the variable that names the plan, and passes on events until it is done. */
export async function withPlan<T>(
  workFolder: string,
  plan: RoundPlan,
  onEvent: Listener,
  start: (env: NodeJS.ProcessEnv, folder: string) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(workFolder, '/'));
  const eventFolder = join(folder, 'events');
  // Repeated tests leave many files behind. The name is short, as a socket's path is limited.
  const temporaryFolder = plan.isRepeat ? join(folder, 't') : undefined;
  const file = join(folder, 'plan.json');
  for (const each of [eventFolder, temporaryFolder]) if (each) mkdirSync(each);
  writeFileSync(
    file,
    JSON.stringify({ ...plan, commandPid: process.pid, eventFolder, temporaryFolder } satisfies Plan),
  );
  const reader = new EventReader(eventFolder);
  const read = () => reader.read().forEach(onEvent);
  const timer = setInterval(read, POLL_MS);
  try {
    return await start({ [PLAN_VARIABLE]: file, [LAUNCH_VARIABLE]: undefined }, folder);
  } finally {
    clearInterval(timer);
    read();
  }
}

/** Drops each flag that matches, with its value if it matches `takesValue` too. */
function without(args: readonly string[], flag: RegExp, takesValue = flag): string[] {
  const isValue = (index: number) => takesValue.test(args[index - 1] ?? '') && !args[index - 1]!.includes('=');
  return args.filter((arg, index) => !flag.test(arg) && !(isValue(index) && !arg.startsWith('-')));
}

/** The arguments for a repeat, which must not write over the reports and the coverage of the first pass. */
function argumentsOf({ runner, execArgv, argv }: Launch, files: readonly string[] = []): string[] {
  const reports = /^--(test-reporter|experimental-test-coverage$|test-rerun-failures)/;
  const forNode = without(execArgv, reports, /^--test-re/);
  if (runner !== 'Vitest') return [...forNode, ...argv];
  const flags = /^--(reporter|outputFile|coverage|bail|shard)\b/;
  const kept = without(argv, flags, /^--(reporter|outputFile|bail|shard|coverage\.)/);
  const filters = files.length <= MAX_FILE_ARGUMENTS ? files : [];
  return [...forNode, ...kept, ...filters, '--reporter=dot', '--coverage.enabled=false', '--bail=0'];
}

function environmentOf({ env }: Launch, folder: string): NodeJS.ProcessEnv {
  // nyc also loads what its `require` option names, so it stays, with nothing to measure.
  const idle = { instrumenter: './lib/instrumenters/noop', cache: false, tempDir: join(folder, 'nyc') };
  const nyc = env.NYC_CONFIG && { NYC_CONFIG: JSON.stringify({ ...JSON.parse(env.NYC_CONFIG), ...idle }) };
  if (nyc) mkdirSync(join(idle.tempDir, 'processinfo'), { recursive: true });
  return { ...env, ...nyc, NODE_V8_COVERAGE: undefined };
}

export interface RepeatControl {
  readonly workFolder: string;
  readonly signal: AbortSignal;
  /** A runner that says nothing for this long is stuck. */
  silenceMs(): number;
  readonly onEvent: Listener;
}

/** Starts a runner again, unseen. Says how it ended, for the tests that it did not get to. */
export async function repeat(
  launch: Launch,
  plan: RoundPlan,
  control: RepeatControl,
): Promise<{ message: string; isStuck: boolean }> {
  let heardAt = performance.now();
  const onEvent: Listener = (event) => {
    // A client that is refused may try again for ever, which is no sign of progress.
    if (event.type !== 'trouble') heardAt = performance.now();
    control.onEvent(event);
  };
  let used: string | undefined;
  const ending = await withPlan(control.workFolder, plan, onEvent, async (env, folder) => {
    const log = join((used = folder), 'stderr');
    const fd = openSync(log, 'a');
    const child = spawn(launch.execPath, argumentsOf(launch, plan.files), {
      cwd: launch.cwd,
      env: { ...environmentOf(launch, folder), ...env },
      stdio: ['ignore', 'ignore', fd],
      // In a group of its own, so that its workers can be ended with it.
      detached: true,
    });
    closeSync(fd);
    let isStuck = false;
    const end = () => {
      try {
        process.kill(-child.pid!, 'SIGKILL');
      } catch {
        child.kill('SIGKILL');
      }
    };
    const watch = setInterval(() => {
      isStuck = performance.now() - heardAt > control.silenceMs();
      if (isStuck || control.signal.aborted) end();
    }, POLL_MS);
    try {
      const [status, signal] = (await once(child, 'exit')) as [number | null, string | null];
      if (isStuck) return { message: 'Its process hung when the suite was repeated.', isStuck };
      const error = /^\s*(\w*Error\b.*)/m.exec(readFileSync(log, 'utf8'))?.[1];
      const how = error ?? signal ?? `exit status ${status}`;
      return { message: `The runner did not get to its end when the suite was repeated (${how}).`, isStuck };
    } finally {
      clearInterval(watch);
      end();
    }
  });
  removeFolder(used!);
  return ending;
}

export function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true, maxRetries: 2 });
  } catch {
    // A test may have left a folder that cannot be entered. That is no reason to lose the results.
  }
}
