import { constants } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { currentLoop } from '../../loop/current.ts';
import type { Loop } from '../../loop/loop.ts';
import { guardWholeFile, isGuardingWrites } from '../access/file-guard.ts';
import { internalRequire } from '../internals.ts';
import { holdCallback, intercept, type NativeMethod } from '../native.ts';
import { awaitReal } from '../outside/requests.ts';
import { absolute, fsBinding, opensForWriting } from './calls.ts';
import { filesOf } from './files.ts';
import { statsOf, typeOf } from './stats.ts';
import { submitTrip } from './trips.ts';

type FileJob = { ondone: NativeMethod; source?: unknown; destination?: unknown };

/** The job's arguments are hidden in the native object, so the real job runs, at the moment that the loop chooses. */
function runJob(loop: Loop, label: string, job: FileJob, file: unknown, writes: boolean, start: () => unknown): void {
  const files = filesOf(loop);
  const path = absolute(file);
  const opened = (results: unknown[], mayBlock: boolean) => {
    // A large file is handed back open, to be read in pieces.
    if (!writes && !results[0] && results[2] !== -1) files.open.set(results[2] as number, { path, mayBlock });
  };
  const deliver = (results: unknown[]) => void job.ondone(...results);
  if (typeOf(statsOf(file)) === constants.S_IFIFO) {
    return awaitReal(loop, label, holdCallback(job, 'ondone', start), (results) => {
      opened(results, true);
      deliver(results);
    });
  }
  submitTrip(loop, {
    label,
    access: { paths: job.source ? [path, absolute(job.source)] : [path], writes },
    work() {
      const isNew = writes && !statsOf(file);
      return holdCallback(job, 'ondone', start).then((results) => {
        opened(results, false);
        if (writes && !results[0]) files.times.record(file, isNew ? 'create' : 'content');
        if (isNew) files.times.recordFolderOf(path);
        return results;
      });
    },
    done: (error, results) => deliver(error ? [error] : results),
  });
}

/** A read may be given flags that create or empty the file, and the job does not show them. */
function guardReadFlags(): void {
  const fs = process.getBuiltinModule('node:fs');
  const { stringToFlags } = internalRequire<{ stringToFlags: (flag: unknown) => number }>('internal/fs/utils');
  for (const form of [fs, fs.promises]) {
    intercept(form, 'readFile', (_form, [path, options], read) => {
      const { flag = 'r' } = (options ?? {}) as { flag?: unknown };
      const file = path instanceof URL ? fileURLToPath(path) : path;
      const isPath = typeof file === 'string' || Buffer.isBuffer(file);
      if (isPath && isGuardingWrites() && opensForWriting(stringToFlags(flag))) guardWholeFile('fs.readFile', file);
      return read();
    });
  }
}

/** Node 26 reads or writes a file, or copies a folder, in one trip. */
export function installWholeFileJobs(): void {
  const binding = fsBinding();
  const { ReadFileJob, WriteFileJob, CpDirJob } = binding;
  const jobs = [
    [ReadFileJob, 'fs.readFile', false],
    [WriteFileJob, 'fs.writeFile', true],
    [CpDirJob, 'fs.cp', true],
  ] as const;
  for (const [Job, label, writes] of jobs) {
    if (!Job) continue;
    intercept<FileJob>(Job.prototype, 'run', (job, [path], start) => {
      const file = path ?? job.destination;
      if (writes) guardWholeFile(label, file);
      const loop = currentLoop();
      return loop ? runJob(loop, label, job, file, writes, start) : start();
    });
  }
  if (ReadFileJob) guardReadFlags();
  if (!CpDirJob) return;
  binding.CpDirJob = new Proxy(CpDirJob, {
    construct: (Job, args) => Object.assign(new Job(...args), { source: args[0], destination: args[1] }),
  });
}
