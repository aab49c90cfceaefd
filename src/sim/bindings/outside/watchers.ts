import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeHandle } from '../../node/native-types.ts';
import { HANDLE_METHODS } from '../handle-model.ts';
import { modelOf, standInFor } from '../stand-in.ts';
import { RealHandle } from './real-handle.ts';

const standIn = standInFor(HANDLE_METHODS);

const watchers = (): Set<Watcher> => new Set();

/** The kernel tells a watcher of a change at once, so the next poll has it. */
export function expectChange(loop: Loop): void {
  for (const watcher of loop.local(watchers)) {
    if (watcher.isClosed) loop.local(watchers).delete(watcher);
    else watcher.expectAnswer();
  }
}

class Watcher extends RealHandle {
  protected readonly isActive = true;

  constructor(loop: Loop, native: NativeHandle, path: string) {
    super(loop, native, 'a file watcher', `a watcher of ${path}`);
    standIn(native, this);
    this.relay('onchange', 'change to a watched file');
    this.update();
  }

  /** `watchFile` reports in an array that the next `stat` overwrites. */
  protected override keep(args: unknown[]): unknown[] {
    return args.map((arg) => (arg instanceof Float64Array || arg instanceof BigInt64Array ? arg.slice() : arg));
  }
}

/** `fs.watch` and `fs.watchFile` run for real. */
export function installWatchers(): void {
  const { FSEvent } = nativeBinding('fs_event_wrap');
  const { StatWatcher } = nativeBinding('fs');
  for (const { prototype } of [FSEvent, StatWatcher]) {
    intercept<NativeHandle>(prototype, 'start', (native, [path], start) => {
      const status = start();
      const loop = currentLoop();
      if (loop && !status && !modelOf(native)) loop.local(watchers).add(new Watcher(loop, native, String(path)));
      return status;
    });
  }
}
