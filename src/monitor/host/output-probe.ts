import { type StreamFd, writeLinesNow } from '../output/standard-stream.ts';
import { claim, RESULT, WRITE_LINES } from '../output/write-turn.ts';
import type { ProbeType } from './probe.ts';
import { activeHandles } from './active-handles.ts';

type Handle = { fd?: number; writableLength?: number };

/** Reading `process.stderr` would open it, so this looks among the handles that are open. Both may be one pipe. */
function isMidWrite(): boolean {
  return activeHandles<Handle>().some(
    (handle) => (handle.fd === 1 || handle.fd === 2) && (handle.writableLength ?? 0) > 0,
  );
}

export const writeBetweenHostLines = (fd: StreamFd, lines: readonly Uint8Array[]): number =>
  isMidWrite() ? 0 : writeLinesNow(fd, lines);

/** Writes the watchdog's lines between the host's own. */
export const outputProbe: ProbeType = {
  name: 'output',
  start({ on }) {
    on(WRITE_LINES, ({ fd, lines, ticket }) => {
      if (!claim(ticket)) return;
      let written = 0;
      try {
        written = writeBetweenHostLines(fd, lines);
      } finally {
        Atomics.store(ticket, RESULT, written);
        Atomics.notify(ticket, RESULT);
      }
    });
    return {};
  },
};
