import { dirname, resolve } from 'node:path';
import type { Loop } from '../../loop/loop.ts';
import { rawFs, textOf } from './calls.ts';
import { filesOf } from './files.ts';
import { type Settle, submitTrip } from './trips.ts';

const FINAL_ERRORS = new Set(['EACCES', 'ENOSPC', 'ENOTDIR', 'EPERM']);

/** `mkdir` with `recursive` takes a trip for each attempt, going up until one works and then down again. */
export function makeFolders(loop: Loop, target: unknown, mode: unknown, settle: Settle): void {
  const files = filesOf(loop);
  const missing = [textOf(target)];
  let firstMade: unknown;

  function trip(path: string, work: () => unknown, done: Settle): void {
    submitTrip(loop, { code: 'fs.mkdir', access: { paths: [resolve(path)], writes: true }, work, done });
  }

  function attempt(): void {
    const path = missing.pop();
    if (path === undefined) return settle(null, firstMade);
    const make = () => {
      files.call('mkdir', [path, mode, false]);
      firstMade ??= path;
    };
    trip(path, make, (error) => {
      const code = (error as NodeJS.ErrnoException | null)?.code;
      if (!code) return attempt();
      if (FINAL_ERRORS.has(code)) return settle(error);
      if (code !== 'ENOENT' || dirname(path) === path) return checkExisting(path);
      missing.push(path, dirname(path));
      attempt();
    });
  }

  function checkExisting(path: string): void {
    trip(
      path,
      () => rawFs('mkdir', path, mode, true),
      (error) => (error ? settle(error) : attempt()),
    );
  }

  attempt();
}
