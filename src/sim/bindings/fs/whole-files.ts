// Node 26 reads or writes a whole file, or copies a folder, in one trip: a native job that hides its arguments.
import { constants } from 'node:fs';
import { currentLoop } from '../../host/active-run.ts';
import { currentAllow, unsupported } from '../../host/policy.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeMethod } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { rebindFileJobs } from '../../node/rebinding.ts';
import { guardWholeFile } from '../access/file-guard.ts';
import { holdCallback } from '../native.ts';
import { awaitReal } from '../outside/requests.ts';
import { absolute, effectOfFlags, opensForWriting, textOf } from './calls.ts';
import { type Files, filesOf } from './files.ts';
import { FIELD, statsOf, typeOf } from './stats.ts';
import { submitTrip } from './trips.ts';

type FileJob = { ondone: NativeMethod };

interface Plan {
  readonly flags: number;
  readonly mode: number;
  /** Missing for a read. */
  readonly data?: NodeJS.ArrayBufferView;
}

/** A larger file, or one that is not regular, is handed back open, to be read in pieces. */
const ONE_TRIP_BYTES = 512 * 1024;
const DEFAULT_MODE = 0o666;

const constructorArguments = new WeakMap<object, unknown[]>();

function readAll(files: Files, fd: number): Buffer {
  const pieces: Buffer[] = [];
  for (;;) {
    const piece = Buffer.allocUnsafe(4096 << Math.min(pieces.length, 7));
    const count = files.work('read', [fd, piece, 0, piece.length, -1]) as number;
    if (count === 0) return Buffer.from(new Uint8Array(Buffer.concat(pieces)).buffer);
    pieces.push(piece.subarray(0, count));
  }
}

/** Gives what `ondone` is called with. */
function carryOut(files: Files, file: unknown, { flags, mode, data }: Plan): unknown[] {
  const fd = files.call('open', [file, flags, mode]) as number;
  const stats = data ? undefined : statsOf(fd);
  const size = typeOf(stats) === constants.S_IFREG ? stats![FIELD.size]! : 0;
  if (stats && (size > ONE_TRIP_BYTES || typeOf(stats) !== constants.S_IFREG)) return [null, undefined, fd, size];
  try {
    if (!data) return [null, readAll(files, fd), -1];
    for (let offset = 0; offset < data.byteLength; )
      offset += files.work('writeBuffer', [fd, data, offset, data.byteLength - offset, null]) as number;
    return [null];
  } catch (error) {
    const path = textOf(file);
    throw Object.assign(error as Error, { message: `${(error as Error).message} '${path}'`, path });
  } finally {
    files.call('close', [fd]);
  }
}

function submitPlan(loop: Loop, code: string, job: FileJob, file: unknown, plan: Plan): void {
  const files = filesOf(loop);
  const openChanges = effectOfFlags(plan.flags) !== 'none' && !(plan.flags & constants.O_EXCL);
  const open = () => files.call('close', [files.call('open', [file, plan.flags, plan.mode])]);
  submitTrip(loop, {
    code,
    access: { paths: [absolute(file)], writes: opensForWriting(plan.flags) },
    firstHalf: plan.data && openChanges ? { code: `${code} (its open alone)`, work: open } : undefined,
    work: () => carryOut(files, file, plan),
    done: (error, results) => void job.ondone(...(error ? [error] : results)),
  });
}

/** A named pipe, or a folder to copy, needs the real job. The loop waits for it, so it takes effect only as it ends. */
function runForReal(loop: Loop, code: string, job: FileJob, file: unknown, start: () => unknown): void {
  const files = filesOf(loop);
  const path = absolute(file);
  const mayBlock = typeOf(statsOf(file)) === constants.S_IFIFO;
  const work = async () => {
    const isNew = !statsOf(file);
    const results = await holdCallback(job, 'ondone', start);
    if (results[0]) return results;
    if (code !== 'fs.readFile') files.times.record(file, isNew ? 'create' : 'content');
    else if (results[2] !== -1) files.open.set(results[2] as number, { path, mayBlock });
    if (isNew) files.times.recordFolderOf(path);
    return results;
  };
  const deliver = (results: unknown[]) => void job.ondone(...results);
  if (mayBlock) awaitReal(loop, code, forReal(work), deliver);
  else submitTrip(loop, { code, work, done: (error, results) => deliver(error ? [error] : results) });
}

function planOf(code: string, args: unknown[]): Plan | undefined {
  const [, flags, mode, data] = args as [unknown, number, number, Uint8Array];
  if (code === 'fs.readFile') return { flags, mode: DEFAULT_MODE };
  return code === 'fs.writeFile' ? { flags, mode, data } : undefined;
}

const CODES = { ReadFileJob: 'fs.readFile', WriteFileJob: 'fs.writeFile', CpDirJob: 'fs.cp' } as const;

export function installWholeFileJobs(): void {
  const binding = nativeBinding('fs');
  for (const name of ['ReadFileJob', 'WriteFileJob', 'CpDirJob'] as const) {
    const [Job, code] = [binding[name], CODES[name]];
    if (!Job) continue;
    binding[name] = new Proxy(Job, {
      construct(_Job, args: unknown[]) {
        const job = new Job(...args);
        constructorArguments.set(job, args);
        return job;
      },
    });
    intercept<FileJob>(Job.prototype, 'run', (job, [path], start) => {
      if (!currentAllow()) return start();
      const args = constructorArguments.get(job);
      if (!args) throw unsupported(`${code}, as it was before loopscope loaded,`, 'Load loopscope first.');
      // Before Node 26.15 the path is also given here. A copy changes its second path.
      const file = path ?? args[name === 'CpDirJob' ? 1 : 0];
      const plan = planOf(code, args);
      if (!plan || opensForWriting(plan.flags)) guardWholeFile(code, file);
      const loop = currentLoop();
      if (!loop) return start();
      const isModelled = plan && typeOf(statsOf(file)) !== constants.S_IFIFO;
      return isModelled ? submitPlan(loop, code, job, file, plan) : runForReal(loop, code, job, file, start);
    });
  }
  if (!binding.ReadFileJob) return;
  areArgumentsHidden = true;
  for (const name of ['readFile', 'writeFile']) {
    intercept(process.getBuiltinModule('node:fs'), name, (_fs, _args, original) => {
      if (areArgumentsHidden && currentAllow()) revealFileJobs();
      return original();
    });
  }
}

let areArgumentsHidden = false;

/**
 * The callback forms keep the job classes that Node began with. Changing that takes the debugger some 15 ms, so it
 * waits for their first use, unless this is called because a library may have kept them from before loopscope.
 */
export function revealFileJobs(): void {
  if (areArgumentsHidden) rebindFileJobs();
  areArgumentsHidden = false;
}
