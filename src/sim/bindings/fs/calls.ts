import { constants } from 'node:fs';
import { resolve } from 'node:path';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeMethod } from '../../node/native-types.ts';

/** What a call does to a file that it names. */
export type Effect = 'none' | 'create' | 'content' | 'metadata' | 'times' | 'remove';

export interface FsCall {
  /** Its public name, where that differs. */
  readonly name?: string;
  /** Where the request goes among the arguments. Calls without one are always synchronous. */
  readonly requestAt?: number;
  /** For each leading argument that is a path or a descriptor, what happens to that file. */
  readonly files: readonly (Effect | undefined)[];
  /** Where the flags of `open` are, which then decide the effect. */
  readonly flagsAt?: number;
  /** It acts on a symbolic link itself. */
  readonly staysOnLink?: boolean;
}

/** The functions of Node's `fs` binding. Each version has most of them. */
export const FS_CALLS: Readonly<Record<string, FsCall>> = {
  access: { requestAt: 2, files: ['none'] },
  chmod: { requestAt: 2, files: ['metadata'] },
  chown: { requestAt: 3, files: ['metadata'] },
  close: { requestAt: 1, files: ['none'] },
  copyFile: { requestAt: 3, files: ['none', 'create'] },
  cpSyncCheckPaths: { name: 'cp', files: ['none', 'create'] },
  cpSyncCopyDir: { name: 'cp', files: ['none', 'create'] },
  cpSyncOverrideFile: { name: 'cp', files: ['none', 'create'] },
  existsSync: { name: 'exists', files: ['none'] },
  fchmod: { requestAt: 2, files: ['metadata'] },
  fchown: { requestAt: 3, files: ['metadata'] },
  fdatasync: { requestAt: 1, files: ['none'] },
  fstat: { requestAt: 2, files: ['none'] },
  fsync: { requestAt: 1, files: ['none'] },
  ftruncate: { requestAt: 2, files: ['content'] },
  futimes: { requestAt: 3, files: ['times'] },
  lchown: { requestAt: 3, files: ['metadata'], staysOnLink: true },
  link: { requestAt: 2, files: ['metadata', 'create'], staysOnLink: true },
  lstat: { requestAt: 2, files: ['none'] },
  lutimes: { requestAt: 3, files: ['times'], staysOnLink: true },
  mkdir: { requestAt: 3, files: ['create'], staysOnLink: true },
  mkdtemp: { requestAt: 2, files: ['create'], staysOnLink: true },
  mkstemp: { requestAt: 2, files: ['create'], staysOnLink: true },
  open: { requestAt: 3, files: ['none'], flagsAt: 1 },
  openFileHandle: { name: 'open', requestAt: 3, files: ['none'], flagsAt: 1 },
  read: { requestAt: 5, files: ['none'] },
  readBuffers: { name: 'readv', requestAt: 3, files: ['none'] },
  readFileUtf8: { name: 'readFile', files: ['none'], flagsAt: 1 },
  readdir: { requestAt: 3, files: ['none'] },
  readdirRecursive: { name: 'readdir', requestAt: 3, files: ['none'] },
  readlink: { requestAt: 2, files: ['none'] },
  realpath: { requestAt: 2, files: ['none'] },
  rename: { requestAt: 2, files: ['remove', 'metadata'], staysOnLink: true },
  rmSync: { name: 'rm', files: ['remove'], staysOnLink: true },
  rmdir: { requestAt: 1, files: ['remove'], staysOnLink: true },
  stat: { requestAt: 2, files: ['none'] },
  statfs: { requestAt: 2, files: ['none'] },
  symlink: { requestAt: 3, files: [undefined, 'create'], staysOnLink: true },
  unlink: { requestAt: 1, files: ['remove'], staysOnLink: true },
  utimes: { requestAt: 3, files: ['times'] },
  writeBuffer: { name: 'write', requestAt: 5, files: ['content'] },
  writeBuffers: { name: 'writev', requestAt: 3, files: ['content'] },
  writeFileUtf8: { name: 'writeFile', files: ['create'] },
  writeString: { name: 'write', requestAt: 4, files: ['content'] },
};

let originals: Readonly<Record<string, NativeMethod>> | undefined;

/** Calls the binding as it was before anything replaced it. */
export const rawFs = (name: string, ...args: unknown[]): unknown =>
  Reflect.apply(originals![name]!, nativeBinding('fs'), args);

export function keepOriginalFs(): void {
  originals = { ...nativeBinding('fs') };
}

const { O_CREAT, O_TRUNC, O_WRONLY, O_RDWR } = constants;

export function effectOfFlags(flags: number): Effect {
  if (flags & O_CREAT) return 'create';
  return flags & O_TRUNC ? 'content' : 'none';
}

export const opensForWriting = (flags: number): boolean => (flags & (O_CREAT | O_TRUNC | O_WRONLY | O_RDWR)) !== 0;

export function effectsOf(call: FsCall, args: unknown[]): FsCall['files'] {
  return call.flagsAt === undefined ? call.files : [effectOfFlags(args[call.flagsAt] as number)];
}

/** These calls are given only how the name of the new file begins. */
export const takesPrefix = (name: string): boolean => name === 'mkdtemp' || name === 'mkstemp';

/** A path as the binding gets it, which is text or bytes. */
export const textOf = (path: unknown): string =>
  typeof path === 'string' ? path : Buffer.from(path as Uint8Array).toString();

export const absolute = (path: unknown): string => resolve(textOf(path));
