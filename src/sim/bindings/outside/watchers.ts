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
    loop.coverage.outside ??= this.entry.description;
    this.relay('onchange', 'change to a watched file');
    this.update();
  }
}

/** `fs.watch` runs for real. */
export function installWatchers(): void {
  intercept<NativeHandle>(nativeBinding('fs_event_wrap').FSEvent.prototype, 'start', (native, [path], start) => {
    const status = start();
    const loop = currentLoop();
    if (loop && !status && !modelOf(native)) loop.local(watchers).add(new Watcher(loop, native, String(path)));
    return status;
  });
}
