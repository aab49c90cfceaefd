// Runs one script under each schedule that `explain` sends. It blocks between runs, so no handle of its own is open.
import { readSync, writeSync } from 'node:fs';
import { forReal, installBindings, intercept, leaveRun, nativeBinding, real } from '../sim/api/enumerate.ts';
import { captureStandardStreams } from './child/output.ts';
import { preloadedModules, rememberProcessState } from './child/process-state.ts';
import { ScriptRun } from './child/script-run.ts';
import { startWatchdog } from './child/watchdog.ts';
import { guard } from './guard.ts';
import { CHANNEL_FD, type RunRequest, type RunResult, type ScriptSettings } from './protocol.ts';

interface ProcessInternals {
  reallyExit(code: number): void;
  _fatalException(error: unknown, fromPromise: boolean): boolean;
}

/** For a preload that keeps something open, so that the loop never runs empty. */
const PRELOAD_WAIT_MS = 500;

const { stringify, parse } = JSON;
const settings = parse(process.argv[2]!) as ScriptSettings & { withWatchdog: boolean };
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
        leaveRun();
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

/** Node evaluates a module graph that has no top-level `await` with `evaluateSync`, on some releases. */
function interceptModuleBodies(): void {
  for (const name of ['evaluate', 'evaluateSync']) {
    intercept<{ url?: string }>(nativeBinding('module_wrap').ModuleWrap.prototype, name, ({ url }, _args, evaluate) => {
      if (url?.startsWith('file:') && !preloadedModules.has(url)) run?.moduleBodyBegins();
      return evaluate();
    });
  }
}

/** What a preload has begun, such as compiling its lexer, would otherwise end inside one of the runs. */
function afterPreloads(start: () => void): void {
  const once = () => {
    real.clearTimeout(timer);
    process.off('beforeExit', once);
    start();
  };
  const timer = real.setTimeout(once, PRELOAD_WAIT_MS).unref();
  process.on('beforeExit', once);
}

const setTimeLeft = settings.withWatchdog ? startWatchdog(() => run?.timedOut()) : undefined;
process.argv = [process.execPath, settings.script, ...settings.args];
delete process.mainModule;
captureStandardStreams();
installBindings();
guard(settings.allow, (error) => run?.failed(error));
interceptEndings();
interceptModuleBodies();
const restoreProcess = rememberProcessState();
if (preloadedModules.size > 0) afterPreloads(serve);
else serve();
