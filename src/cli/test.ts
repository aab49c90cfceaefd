import { existsSync, mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { availableParallelism, constants, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { painterFor } from '../report/terminal-text.ts';
import { parseShard } from '../sim/api/options.ts';
import { reportsOf, type TestReport } from '../suite/outcomes.ts';
import {
  hashOf,
  type Permissions,
  parseSuiteReplay,
  type SuiteOptions,
  suiteReplay,
  type Task,
} from '../suite/plan.ts';
import { SuiteProgress } from '../suite/progress.ts';
import { configuredAllow, knownRaces, projectFolder } from '../suite/project.ts';
import { RepeatRounds } from '../suite/repeats.ts';
import { reportText } from '../suite/report-text.ts';
import { removeFolder, withPlan } from '../suite/round.ts';
import { DEFAULT_RUNS, recheckFailures, SuiteSearch } from '../suite/search.ts';
import { Suite, type SuiteTest } from '../suite/suite.ts';
import { type CommandLine, runCommand, withPreload } from './child-command.ts';
import { numberIn } from './numbers.ts';

interface Options {
  runs?: number;
  time?: number;
  seed: number;
  shard?: string;
  jobs: number;
  maxLatency?: number;
  maxStall?: number;
  replay?: string;
  baseline?: string;
  json?: string;
  html?: string;
  allowConnections?: string[];
  allowChildProcesses?: true;
  allowWritesIn?: string[];
  allowEscapes?: true;
}

/** As on a busy CI machine, where most flakes happen. The ranking puts races that need less ahead of these. */
const DEFAULT_MAX_STALL_MS = 100;
const DAY_MS = 86_400_000;
/** A repeat may be silent for as long as the whole first pass took, and this much more. */
const SILENCE_MS = 45_000;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

function shardOption(text: string): string {
  if (parseShard(text)) return text;
  throw new InvalidArgumentError('Give a shard such as 2/4, counting from 1.');
}

export function addTestCommand(program: Command): void {
  program
    .command('test')
    .description('run an unedited test suite under many schedules, and name the tests that can flake')
    .usage('[options] -- command…')
    .argument('<command...>', 'what runs the tests: npm test, node --test, npx vitest run, npx jest, npx mocha')
    .passThroughOptions()
    .option(
      '--runs <n>',
      `the most schedules for each test; 1 runs the suite on virtual time (default: ${DEFAULT_RUNS})`,
      numberIn(1, 1e9),
    )
    .option(
      '--time <seconds>',
      'search for about this long, where new schedules still turn up',
      numberIn(0.1, 1e6, false),
    )
    .option('--seed <n>', 'search elsewhere', numberIn(0, 2 ** 32 - 1), 1)
    .option('--shard <i/n>', "take this part of each test's runs", shardOption)
    .option('--jobs <n>', 'the most processes that explore at one time', numberIn(1, 1024), availableParallelism())
    .option('--max-latency <ms>', 'how late I/O may be (default: 50)', numberIn(0, DAY_MS))
    .option('--max-stall <ms>', 'how long the process may be held up', numberIn(0, DAY_MS), DEFAULT_MAX_STALL_MS)
    .addOption(new Option('--replay <string>', 'repeat one race').conflicts(['time', 'shard']))
    .option('--baseline <file>', 'an earlier --json report; its races do not fail this run')
    .option('--json <file>', 'write the outcome of every test')
    .option('--html <folder>', 'write a page for each race')
    .option('--allow-connections <host:port|all>', 'explore tests that use this server; repeatable', collect)
    .option('--allow-child-processes', 'explore tests that start processes')
    .option('--allow-writes-in <folder>', 'explore tests that change files there; repeatable', collect)
    .option('--allow-escapes', 'explore tests that wait for native add-ons')
    .action(test);
}

function permissionsOf(options: Options, root: string): Permissions {
  const configured = configuredAllow(root);
  const listed = (value: boolean | (string | number)[] | undefined) => (Array.isArray(value) ? value.map(String) : []);
  const servers = [...listed(configured.connections), ...(options.allowConnections ?? [])];
  const folders = listed(configured.writes).map((folder) => resolve(root, folder));
  return {
    connections: configured.connections === true || servers.includes('all') || (servers.length > 0 && servers),
    childProcesses: options.allowChildProcesses ?? configured.childProcesses ?? false,
    escapes: options.allowEscapes ?? configured.escapes ?? false,
    writes: configured.writes === true || [...folders, ...(options.allowWritesIn ?? []).map((each) => resolve(each))],
  };
}

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function replayCommand(replay: string, options: Options, command: CommandLine): string {
  const flags = [
    ...(options.allowConnections ?? []).map((server) => `--allow-connections=${server}`),
    ...(options.allowWritesIn ?? []).map((folder) => `--allow-writes-in=${folder}`),
    ...(options.allowChildProcesses ? ['--allow-child-processes'] : []),
    ...(options.allowEscapes ? ['--allow-escapes'] : []),
  ];
  return ['loopscope', 'test', '--replay', replay, ...flags, '--', ...command].map(quoted).join(' ');
}

/** A search can be long, so a path that cannot be written is refused before it. */
function prepareFolder(flag: string, folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (cause) {
    throw new LoopscopeError('LOOPSCOPE_BAD_OUTPUT', `${messageOf(cause)}. Give ${flag} a path that can be written.`, {
      cause,
    });
  }
}

function writeReport(file: string, tests: readonly TestReport[]): void {
  try {
    writeFileSync(file, `${JSON.stringify({ tests }, null, 2)}\n`);
  } catch (cause) {
    throw new LoopscopeError('LOOPSCOPE_BAD_OUTPUT', `${messageOf(cause)}. Give --json a path that can be written.`, {
      cause,
    });
  }
}

/** One call of the command. */
class TestRun {
  readonly #command: CommandLine;
  readonly #options: Options;
  readonly #settings: SuiteOptions;
  readonly #isKnown: ReturnType<typeof knownRaces>;
  readonly #suite = new Suite();
  readonly #stop = new AbortController();
  readonly #startedAt = performance.now();

  constructor(command: CommandLine, options: Options) {
    const root = projectFolder(realpathSync('.'));
    const { seed, shard, maxLatency: maxLatencyMs, maxStall: maxStallMs } = options;
    this.#command = command;
    this.#options = options;
    this.#settings = { root, allow: permissionsOf(options, root), seed, shard, maxLatencyMs, maxStallMs };
    this.#isKnown = knownRaces(options.baseline);
    if (options.replay !== undefined) parseSuiteReplay(options.replay);
    if (options.json !== undefined) prepareFolder('--json', dirname(options.json));
    if (options.html !== undefined) prepareFolder('--html', options.html);
  }

  /** Gives the exit status. */
  async run(workFolder: string): Promise<number> {
    const { replay, runs } = this.#options;
    const { status, signal } = await this.#firstPass(workFolder);
    if (signal) return 128 + constants.signals[signal];
    const hasFailure = this.#suite.tests.some(({ first }) => first?.state !== 'passed');
    if (replay === undefined && this.#suite.tests.length > 0) await this.#repeat(workFolder, runs === 1);
    const tests = reportsOf(this.#suite, this.#testsToReport(), {
      isKnown: this.#isKnown,
      replayOf: (test, schedule) => this.#replayOf(test, schedule),
    });
    for (const test of tests) if (test.page && !existsSync(test.page)) delete test.page;
    const seconds = (performance.now() - this.#startedAt) / 1000;
    console.error(reportText(tests, seconds, painterFor(process.stderr), this.#options.html !== undefined));
    if (this.#options.json !== undefined) writeReport(this.#options.json, tests);
    if (this.#stop.signal.aborted) return 128 + constants.signals[this.#stop.signal.reason as NodeJS.Signals];
    const failedOtherwise = status !== 0 && (!hasFailure || this.#suite.hasSetUpFailure);
    if (failedOtherwise)
      console.error(`loopscope: The command ended with status ${status}, for a cause outside its tests.`);
    return Number(
      failedOtherwise || tests.some(({ outcome, known }) => outcome === 'failed' || (outcome === 'race' && !known)),
    );
  }

  /** The user's own command, whose output is theirs to see. Each test runs once. */
  #firstPass(workFolder: string): ReturnType<typeof runCommand> {
    const { replay, runs } = this.#options;
    let all: Task = runs === 1 ? { kind: 'once', orReal: true } : { kind: 'real' };
    if (replay !== undefined) {
      const command = replayCommand(replay, this.#options, this.#command);
      all = { kind: 'replay', replay, command, page: this.#pagePath(parseSuiteReplay(replay).idHash) };
    }
    const plan = { ...this.#settings, tasks: { all }, isRepeat: false };
    const NODE_OPTIONS = withPreload(process.env.NODE_OPTIONS, join(import.meta.dirname, 'test-preload.cjs'));
    const start = (env: NodeJS.ProcessEnv) => runCommand(this.#command, { ...process.env, ...env, NODE_OPTIONS });
    return withPlan(workFolder, plan, (event) => this.#suite.record(event), start);
  }

  async #repeat(workFolder: string, isRecheck: boolean): Promise<void> {
    const { runs, time, jobs } = this.#options;
    const { signal } = this.#stop;
    const silenceMs = SILENCE_MS + performance.now() - this.#startedAt;
    const repeats = new RepeatRounds(this.#suite, { settings: this.#settings, workFolder, signal, silenceMs, jobs });
    const progress = new SuiteProgress();
    const stop = (name: NodeJS.Signals) => this.#stop.abort(name);
    const listener = {
      step: (name: string, tests: number) => progress.step(name, tests),
      pageFor: (test: SuiteTest, schedule: string) => {
        const page = this.#pagePath(hashOf(test.id));
        return page === undefined ? undefined : { page, command: this.#replayOf(test, schedule).command };
      },
    };
    repeats.onResult = (test, result) => progress.add(test, result);
    for (const name of STOP_SIGNALS) process.on(name, stop);
    try {
      if (isRecheck) await recheckFailures(this.#suite, repeats);
      else await new SuiteSearch(this.#suite, repeats, { runs, timeMs: time && time * 1000 }, listener, signal).run();
    } finally {
      progress.stop();
      for (const name of STOP_SIGNALS) process.off(name, stop);
    }
  }

  #testsToReport(): SuiteTest[] {
    const { replay } = this.#options;
    const idHash = replay === undefined ? undefined : parseSuiteReplay(replay).idHash;
    const tests = this.#suite.tests.filter(({ id, within = id }) => !idHash || hashOf(within) === idHash);
    if (tests.length > 0) return tests;
    const message = idHash
      ? 'The command ran no test with the name and file of the replay. Run the command that found the race, from the same folder.'
      : `${this.#command[0]} ran no test that loopscope could see. Give a command that runs node:test, Vitest, Jest or Mocha, and passes NODE_OPTIONS on.`;
    throw new LoopscopeError('LOOPSCOPE_NO_TESTS', message);
  }

  #replayOf({ file, id }: SuiteTest, schedule: string): { replay: string; command: string } {
    const replay = suiteReplay(file, id, schedule);
    return { replay, command: replayCommand(replay, this.#options, this.#command) };
  }

  #pagePath(idHash: string): string | undefined {
    return this.#options.html && resolve(this.#options.html, `race-${idHash}.html`);
  }
}

async function test(command: CommandLine, options: Options): Promise<void> {
  const run = new TestRun(command, options);
  const workFolder = realpathSync(mkdtempSync(join(tmpdir(), 'ls-')));
  try {
    process.exitCode = await run.run(workFolder);
  } finally {
    removeFolder(workFolder);
  }
}
