// Runs one script under each schedule that `explain` sends. It blocks between runs, so no handle of its own is open.
import { readSync, writeSync } from 'node:fs';
import { installBindings } from '../sim/bindings/install.ts';
import { internalBinding } from '../sim/internals.ts';
import { findLoopWith, forReal } from '../sim/loop/current.ts';
import { real } from '../sim/loop/real.ts';
import { watchEscapes } from '../sim/run/escapes.ts';
import { captureStandardStreams } from './child/output.ts';
import { escapeProblem } from './child/problems.ts';
import { rememberProcessState } from './child/process-state.ts';
import { ScriptRun } from './child/script-run.ts';
import { startWatchdog } from './child/watchdog.ts';
import { guard } from './guard.ts';
import { CHANNEL_FD, type RunRequest, type RunResult, type Settings } from './protocol.ts';

interface ProcessInternals {
  reallyExit(code: number): void;
  _fatalException(error: unknown, fromPromise: boolean): boolean;
}

interface ModuleWrap {
  url: string;
  evaluate: (this: ModuleWrap, ...args: unknown[]) => unknown;
}

const { stringify, parse } = JSON;
const settings = parse(process.argv[2]!) as Settings & { withWatchdog: boolean };
const internals = process as unknown as ProcessInternals;
const kill = process.kill.bind(process);
const received = Buffer.alloc(1 << 16);
let unread = '';
let run: ScriptRun | undefined;

/** The fastest way out, and the only one that is sure while a debugger session or a worker is open. */
const die = () => forReal(() => kill(process.pid, 'SIGKILL'));

function receive(): RunRequest {
  while (!unread.includes('\n')) {
    const length = readSync(CHANNEL_FD, received);
    if (length === 0) die();
    unread += received.toString('latin1', 0, length);
  }
  const line = unread.slice(0, unread.indexOf('\n'));
  unread = unread.slice(line.length + 1);
  return parse(line) as RunRequest;
}

function send(result: RunResult): void {
  const bytes = Buffer.from(`${stringify(result)}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(CHANNEL_FD, bytes, sent);
}

function serve(): void {
  const request = receive();
  setTimeLeft?.(request.timeoutMs ?? settings.timeoutMs);
  run = new ScriptRun(settings, request, (result) =>
    forReal(() => {
      send(result);
      if (result.isLast) die();
      // What the script left in Node's queues runs first, against the loop that has stopped.
      real.setImmediate(() => {
        run = undefined;
        restoreProcess();
        setTimeLeft?.(0);
        serve();
      });
    }),
  );
  run.start();
}

function interceptEndings(): void {
  const handleFatal = internals._fatalException.bind(process);
  internals.reallyExit = (code) => run?.exited(code);
  internals._fatalException = (error, fromPromise) => {
    if (run?.loop.hasStopped) return true;
    if (handleFatal(error, fromPromise)) return true;
    run?.crashed(error);
    return false;
  };
}

function interceptModuleBodies(): void {
  const { prototype } = internalBinding<{ ModuleWrap: { prototype: ModuleWrap } }>('module_wrap').ModuleWrap;
  const { evaluate } = prototype;
  prototype.evaluate = function (...args) {
    if (this.url?.startsWith('file:')) run?.moduleBodyBegins();
    return evaluate.apply(this, args);
  };
}

const setTimeLeft = settings.withWatchdog ? startWatchdog(() => run?.timedOut()) : undefined;
process.argv = [process.execPath, settings.script, ...settings.args];
delete process.mainModule;
captureStandardStreams();
installBindings();
guard(settings.allow, (error) => run?.failed(error));
interceptEndings();
interceptModuleBodies();
watchEscapes((type) => run?.stop(escapeProblem(type)));
findLoopWith(() => {
  // The whole process is the script's, so code that something real has resumed is inside too.
  if (run && !run.loop.isDriving) run.loop.handles.wake();
  return run?.loop;
});
const restoreProcess = rememberProcessState();
serve();
