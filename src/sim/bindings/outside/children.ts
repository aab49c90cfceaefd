import { currentLoop } from '../../host/active-run.ts';
import { currentAllow, refusal } from '../../host/policy.ts';
import { intercept, interceptIfPresent } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeHandle, NativeStream } from '../../node/native-types.ts';
import { real } from '../../node/real.ts';
import { HANDLE_METHODS } from '../handle-model.ts';
import { modelOf, standInFor } from '../stand-in.ts';
import { RealHandle } from './real-handle.ts';
import { RealStream } from './real-stream.ts';

type Stdio = { type: string; handle?: NativeStream };
type SpawnOptions = { file: string; args?: string[]; stdio: Stdio[] };

const standIn = standInFor(HANDLE_METHODS);
const SIGKILL = 9;

class Child extends RealHandle {
  protected readonly isActive = true;

  constructor(loop: Loop, native: NativeHandle, command: string) {
    super(loop, native, 'a child process', `the child process ${command}`);
    standIn(native, this);
    this.relay('onexit', 'exit of a child process');
    this.update();
  }

  /** One that the program has let go of with `unref` is meant to outlive it. */
  override abandon(): void {
    if (this.hasRef()) this.callReal('kill', SIGKILL);
    // Closed now, it would never be reaped.
    this.leave();
    Object.assign(this.native, { onexit: () => this.callReal('close') });
    this.callReal('unref');
  }
}

/** Node 26 passes the options one by one. */
function optionsOf(args: unknown[]): SpawnOptions {
  if (typeof args[0] !== 'string') return args[0] as SpawnOptions;
  return { file: args[0], args: args[1] as string[], stdio: args[4] as Stdio[] };
}

const commandOf = ({ file, args }: SpawnOptions) => JSON.stringify([file, ...(args?.slice(1) ?? [])].join(' '));

function guardChild(call: string, command: string): void {
  if (currentAllow()?.childProcesses === false) throw refusal('childProcesses', `${call} would run ${command}`);
}

const earlierChildren = new WeakMap<NativeStream, { command: string; pipes: NativeStream[] }>();

/** The pipes of a child from before the run join the run when it first writes to one of them. */
export function borrowChild(loop: Loop, written: NativeStream): RealStream | undefined {
  const child = earlierChildren.get(written);
  if (!child) return undefined;
  if (!currentAllow()?.childProcesses) throw refusal('childProcesses', `a write would reach ${child.command}`);
  for (const pipe of child.pipes.filter((each) => each.fd >= 0 && !modelOf(each)))
    new RealStream(loop, pipe, "a child's pipe", `a pipe to ${child.command}`, true);
  return modelOf(written) as RealStream | undefined;
}

/** Child processes run for real where they are allowed. Their output and their exit enter at a poll. */
export function installChildren(): void {
  const { Process } = nativeBinding('process_wrap');
  intercept<NativeHandle>(Process.prototype, 'spawn', (native, args, spawn) => {
    const options = optionsOf(args);
    const pipes = options.stdio.flatMap(({ type, handle }) => (handle && type !== 'wrap' ? [handle] : []));
    try {
      guardChild('child_process.spawn', commandOf(options));
    } catch (error) {
      for (const handle of [native, ...pipes]) handle.close();
      throw error;
    }
    const status = spawn();
    const loop = currentLoop();
    if (!loop) {
      for (const pipe of pipes) earlierChildren.set(pipe, { command: commandOf(options), pipes });
      return status;
    }
    if (status === 0) new Child(loop, native, commandOf(options));
    for (const pipe of pipes) new RealStream(loop, pipe, "a child's pipe", `a pipe to ${commandOf(options)}`);
    return status;
  });
  intercept(nativeBinding('spawn_sync'), 'spawn', (_binding, args, spawn) => {
    guardChild('child_process.spawnSync', commandOf(optionsOf(args)));
    const startedAt = real.performanceNow();
    const result = spawn();
    const loop = currentLoop();
    loop?.clock.spend(real.performanceNow() - startedAt);
    if (loop) loop.coverage.outside ??= 'a child process';
    return result;
  });
  interceptIfPresent(process, 'execve', (_process, [file], execve) => {
    guardChild('process.execve', JSON.stringify(file));
    return execve();
  });
}
