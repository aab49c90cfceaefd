import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LoopscopeError } from '../model/errors.ts';
import type { Explanation } from '../model/trace.ts';
import { ALLOW_KEY, GUARD_PROGRAM, withTemporaryFolder } from './guard.ts';
import { withoutFrames, withoutWarnings } from './outcome.ts';
import { CHANNEL_FD, type RunResult, type ScriptSettings } from './protocol.ts';
import { NODE_FLAGS, type Scratch, scriptEnvironment } from './scratch.ts';
import { linesOf } from '../model/prediction.ts';

type Outcome = Pick<RunResult, 'stdout' | 'stderr' | 'exitCode'>;
type Verification = NonNullable<Explanation['verification']>;

async function runForReal(
  { script, args, stdin, allow, timeoutMs }: ScriptSettings,
  scratch: Scratch,
): Promise<Outcome> {
  const temporary = mkdtempSync(join(scratch.folder, 'real-'));
  const child = scratch.spawn([...NODE_FLAGS, '--require', GUARD_PROGRAM, script, ...args], {
    env: { ...scriptEnvironment(temporary), [ALLOW_KEY]: JSON.stringify(withTemporaryFolder(allow, temporary)) },
    stdin,
    stdio: ['pipe', 'pipe', 'pipe'],
  });
  const alarm = setTimeout(() => child.kill('SIGKILL'), timeoutMs);
  const [stdout, stderr, refusal, ending] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    text(child.stdio[CHANNEL_FD] as NodeJS.ReadableStream),
    once(child, 'close'),
  ]).finally(() => clearTimeout(alarm));
  const [code, signal] = ending as [number | null, NodeJS.Signals];
  rmSync(temporary, { recursive: true, force: true });
  if (refusal)
    throw new LoopscopeError(
      'LOOPSCOPE_REFUSED',
      `On real Node: ${(JSON.parse(refusal) as RunResult).problem!.message}`,
    );
  if (child.killed) {
    const message = `On real Node the script takes over ${timeoutMs / 1000} s, as its timers really wait. Raise --timeout, or leave out --verify.`;
    throw new LoopscopeError('LOOPSCOPE_VERIFY_TIMEOUT', message);
  }
  return {
    stdout: linesOf(stdout),
    stderr: withoutWarnings(linesOf(stderr)),
    exitCode: code ?? 128 + constants.signals[signal],
  };
}

const withoutNumbers = (line: string | undefined) => line?.replaceAll(/\d+(?:\.\d+)?(?:e-?\d+)?/g, '0');

/** Stacks differ between the model and real Node. So does the report of a crash, which is matched by exit code. */
const gistOf = (stderr: string[]) => withoutNumbers(withoutFrames(withoutWarnings(stderr)).join('\n'));

function matches(order: RunResult, seen: Outcome, isLoose: boolean): boolean {
  const isSame = (line: string, index: number) =>
    line === seen.stdout[index] ||
    (isLoose && order.varying.includes(index) && withoutNumbers(line) === withoutNumbers(seen.stdout[index]));
  const isStdoutSame = order.stdout.length === seen.stdout.length && order.stdout.every(isSame);
  return (
    order.exitCode === seen.exitCode &&
    isStdoutSame &&
    (gistOf(order.stderr) === gistOf(seen.stderr) || (isLoose && seen.exitCode !== 0))
  );
}

/** Runs the script on real Node, one run at a time so that they do not hold each other up. */
export async function verify(
  settings: ScriptSettings,
  scratch: Scratch,
  orders: readonly RunResult[],
  runs: number,
  onProgress: ((progress: { realRuns: number }) => void) | undefined,
): Promise<Verification & { counts: number[] }> {
  const counts = orders.map(() => 0);
  const missing = new Map<string, Verification['missing'][number]>();
  for (let realRuns = 0; realRuns < runs; realRuns++) {
    onProgress?.({ realRuns });
    const seen = await runForReal(settings, scratch);
    const exact = orders.findIndex((order) => matches(order, seen, false));
    const index = exact >= 0 ? exact : orders.findIndex((order) => matches(order, seen, true));
    const key = JSON.stringify(seen);
    if (index >= 0) counts[index]!++;
    else missing.set(key, { ...seen, observed: (missing.get(key)?.observed ?? 0) + 1 });
  }
  return { runs, counts, missing: [...missing.values()] };
}
