import { constants } from 'node:fs';
import type { Loop } from '../../loop/loop.ts';
import type { Access } from '../../loop/pool.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { uvError } from '../../node/modules.ts';
import type { NativeFileHandle } from '../../node/native-types.ts';
import { expectChange } from '../outside/watchers.ts';
import { absolute, effectsOf, FS_CALLS, rawFs, takesPrefix } from './calls.ts';
import { openFiles } from './descriptors.ts';
import { type RawStats, statsOf, typeOf } from './stats.ts';
import { FileTimes } from './times.ts';

const STAT_CALLS = new Set(['stat', 'lstat', 'fstat']);
const ON_DISK = new Set([constants.S_IFREG, constants.S_IFDIR]);

/** The real file system as one run sees it: with its own descriptors and its own file times. */
export class Files {
  readonly open: ReturnType<typeof openFiles>;
  readonly times: FileTimes;
  readonly #loop: Loop;

  constructor(loop: Loop) {
    this.#loop = loop;
    this.open = openFiles(loop);
    this.times = new FileTimes(loop);
  }

  accessOf(name: string, args: unknown[]): Access {
    const paths: string[] = [];
    let writes = false;
    effectsOf(FS_CALLS[name]!, args).forEach((effect, index) => {
      if (!effect) return;
      const file = args[index];
      paths.push(typeof file === 'number' ? (this.open.get(file)?.path ?? `descriptor ${file}`) : absolute(file));
      writes ||= effect !== 'none';
    });
    return { paths: name === 'close' ? [] : paths, writes };
  }

  /** Whether the call waits for another process or a person, so that it cannot be made on this thread. */
  mayBlock(name: string, [file]: unknown[]): boolean {
    if (name === 'open' || name === 'openFileHandle') return typeOf(statsOf(file)) === constants.S_IFIFO;
    if (typeof file !== 'number' || name === 'close' || name === 'fstat') return false;
    if (file <= 2 && name.startsWith('write')) return false;
    return this.open.get(file)?.mayBlock ?? (file === 0 && typeOf(statsOf(file)) !== constants.S_IFREG);
  }

  /** Does at once what a pool thread would do for a request. */
  work(name: string, args: unknown[]): unknown {
    const { requestAt } = FS_CALLS[name]!;
    if (STAT_CALLS.has(name))
      return (this.call(name, args.with(requestAt!, undefined)) as RawStats | undefined)?.slice();
    const own = args.slice(0, requestAt);
    if (name === 'openFileHandle') return this.#handleOf(this.call('open', own) as number);
    if (name === 'mkstemp' && args[requestAt!] === nativeBinding('fs').kUsePromises) {
      const [path, fd] = this.call(name, own) as [unknown, number];
      return [path, this.#handleOf(fd)];
    }
    if (name !== 'writeBuffer' && name !== 'writeString') return this.call(name, own);
    // These two report a failure in an object, where the others throw.
    const failure: { errno?: number } = {};
    const written = this.call(name, [...own, undefined, failure]);
    if (failure.errno !== undefined) throw uvError(failure);
    return written;
  }

  /** A synchronous call of the binding. */
  call(name: string, args: unknown[]): unknown {
    // Only a power cut could tell, and waiting for the disk would take longer than the rest of a run.
    if ((name === 'fsync' || name === 'fdatasync') && ON_DISK.has(typeOf(statsOf(args[0])))) return undefined;
    const call = FS_CALLS[name]!;
    const effects = effectsOf(call, args);
    const created = effects.indexOf('create');
    const existed = created >= 0 && !takesPrefix(name) && statsOf(args[created], call.staysOnLink) !== undefined;
    if (name === 'close') this.open.delete(args[0] as number);
    const result = rawFs(name, ...args);
    if (name === 'open') this.open.set(result as number, { path: absolute(args[0]), mayBlock: false });
    const [madePath, madeFd] = name === 'mkstemp' ? (result as [unknown, number]) : [result];
    if (madeFd !== undefined) this.open.set(madeFd, { path: absolute(madePath), mayBlock: false });
    if (STAT_CALLS.has(name) && result) this.times.apply(result as RawStats);
    effects.forEach((effect, index) => {
      const file = takesPrefix(name) ? madePath : args[index];
      if (!effect || effect === 'none' || (typeof file === 'number' && file <= 2)) return;
      expectChange(this.#loop);
      if (effect === 'create' && existed) return this.#recordOverwrite(name, args, file);
      this.times.record(file, name === 'link' ? 'metadata' : effect, call.staysOnLink);
      if (effect === 'create' || effect === 'remove' || name === 'rename') this.times.recordFolderOf(absolute(file));
    });
    return result;
  }

  #handleOf(fd: number): NativeFileHandle {
    return (this.open.get(fd)!.handle = new (nativeBinding('fs').FileHandle)(fd));
  }

  #recordOverwrite(name: string, args: unknown[], file: unknown): void {
    const changesNothing = name === 'mkdir' || (name === 'open' && !((args[1] as number) & constants.O_TRUNC));
    if (!changesNothing) this.times.record(file, 'content');
  }
}

export const filesOf = (loop: Loop): Files => loop.local(newFiles);

const newFiles = (loop: Loop) => new Files(loop);
