import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding, ownerOf } from '../../node/bindings.ts';
import type { NativeHandle } from '../../node/native-types.ts';
import { HANDLE_METHODS, HandleModel } from '../handle-model.ts';
import { standInFor } from '../stand-in.ts';
import { Timeout } from '../timer-objects.ts';
import { filesOf } from './files.ts';
import { FIELD, type RawStats } from './stats.ts';
import { submitTrip } from './trips.ts';

type NativeWatcher = NativeHandle & { onchange(status: number, stats: RawStats): void };

const standIn = standInFor(HANDLE_METHODS);
const FIELD_COUNT = 18;

/** Every field counts but the time of the last access. */
const differ = (a: RawStats, b: RawStats) =>
  a.some((value, at) => value !== b[at] && at !== FIELD.atime && at !== FIELD.atime + 1);

/** libuv's `uv_fs_poll`: a `stat` in the pool at each interval, and a callback when that has changed. */
class StatWatcher extends HandleModel<NativeWatcher> {
  protected readonly noun = 'a file watcher';
  protected readonly isActive = true;
  protected readonly hasRequests = false;
  readonly #path: unknown;
  readonly #intervalMs: number;
  readonly #StatsArray: Float64ArrayConstructor | BigInt64ArrayConstructor;
  #previous: RawStats;
  #status: number | undefined;
  #timer: Timeout | undefined;

  constructor(loop: Loop, native: NativeWatcher, path: unknown, intervalMs: number) {
    super(loop, native, `a watcher of ${String(path)}`);
    const owner = ownerOf<Record<symbol, unknown>>(native) ?? {};
    const usesBigint = Object.getOwnPropertySymbols(owner).some(
      (key) => key.description === 'kUseBigint' && owner[key],
    );
    this.#path = path;
    this.#intervalMs = Math.max(1, intervalMs);
    this.#StatsArray = usesBigint ? BigInt64Array : Float64Array;
    this.#previous = new this.#StatsArray(FIELD_COUNT);
    standIn(native, this);
    this.update();
    this.#poll();
  }

  #poll(): void {
    const { loop } = this;
    const files = filesOf(loop);
    const startedAt = loop.clock.now;
    const args = [this.#path, this.#StatsArray === BigInt64Array, undefined, true];
    submitTrip(loop, {
      code: 'fs.watchFile (stat)',
      access: files.accessOf('stat', args),
      work: () => files.work('stat', args) as RawStats,
      done: (error, stats) => {
        if (this.isClosed) return;
        const waitMs = this.#intervalMs - (Math.floor(loop.clock.now - startedAt) % this.#intervalMs);
        this.#timer = new Timeout(loop, () => this.#poll(), waitMs, undefined, false).unref();
        this.#compare((error as NodeJS.ErrnoException | null)?.errno ?? 0, stats?.subarray(0, FIELD_COUNT));
      },
    });
  }

  #compare(status: number, current: RawStats | undefined): void {
    const previous = this.#previous;
    const hasChanged = current && this.#status === 0 ? differ(current, previous) : status !== (this.#status ?? 0);
    this.#status = status;
    this.#previous = current ?? previous;
    if (!hasChanged) return;
    const both = new this.#StatsArray(2 * FIELD_COUNT);
    if (current) both.set(current as never);
    both.set(previous as never, FIELD_COUNT);
    this.enter(() => this.native.onchange(status, both));
  }

  protected release(): [] {
    this.#timer?.close();
    return [];
  }
}

/** `fs.watchFile` polls on virtual time, and so sees the same file times as `stat`. */
export function installStatWatchers(): void {
  intercept<NativeWatcher>(nativeBinding('fs').StatWatcher.prototype, 'start', (native, [path, intervalMs], start) => {
    const loop = currentLoop();
    if (!loop) return start();
    new StatWatcher(loop, native, path, Number(intervalMs));
    return 0;
  });
}
