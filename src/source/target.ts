import { readSource } from './text.ts';

/** The process that is being diagnosed, which need not be this one. */
export type Target = {
  pid: number;
  /** Where the proc file system is mounted. */
  procRoot: string;
  /** The text of a file at a path as the process sees it, or null if it cannot be read. */
  readFile: (path: string) => string | null;
};

export const thisProcess: Target = { pid: process.pid, procRoot: '/proc', readFile: readSource };
