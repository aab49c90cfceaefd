import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { realpathSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { now } from '../clock.ts';
import { SERVING_BEGAN } from '../messages.ts';
import { FLAG, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { hasLoadedBuiltIn, requiredFiles } from './loaded-modules.ts';
import type { ProbeType } from './probe.ts';
import { entryScript } from './process-info.ts';

const LISTENING = 'tracing:net.server.listen:asyncEnd';
/** For a server that was listening before the monitor started. */
const REQUEST = 'http.server.request.start';
/** Where requests are followed from the first, its route waits this long for the source to be read. */
const SOURCE_TIMEOUT_MS = 100;

function applicationFiles(): string[] {
  const files = requiredFiles().filter((file) => !/[\\/]node_modules[\\/]/.test(file));
  try {
    return [realpathSync(entryScript()), ...files];
  } catch {
    return [entryScript(), ...files];
  }
}

/** Tells the watchdog when this thread begins to serve, which ends start-up, and where its routes may be spelled out. */
export const listenProbe: ProbeType = {
  name: 'listen',
  start({ state, settings, watchdog, ownWork }) {
    let isServing = false;
    const begin = guarded((_message: unknown, channel: string | symbol) => {
      if (isServing) return;
      isServing = true;
      // Node 20 and 22 lose track of a channel's other subscribers if one leaves while it publishes.
      queueMicrotask(stop);
      state.slots[SLOT.mayListen] = 0;
      Atomics.store(state.flags, FLAG.sourceRead, 0);
      const listenedAt = channel === LISTENING && isMainThread ? now() : null;
      watchdog.send(SERVING_BEGAN, { listenedAt, files: applicationFiles() });
      if (settings.follow && channel === LISTENING) ownWork(() => watchdog.waitFor(FLAG.sourceRead, SOURCE_TIMEOUT_MS));
    });
    const stop = () => {
      for (const channel of [LISTENING, REQUEST]) unsubscribe(channel, begin);
    };
    for (const channel of [LISTENING, REQUEST]) subscribe(channel, begin);
    return {
      onStall() {
        if (!isServing && isMainThread) state.slots[SLOT.mayListen] = Number(hasLoadedBuiltIn('_http_server'));
      },
      stop,
    };
  },
};
