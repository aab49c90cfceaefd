import type { Loop } from './loop.ts';
import { shared } from './real.ts';

/** The loop that the calling code runs on. Outside a simulation there is none, and a binding passes the call through. */
export function currentLoop(): Loop | undefined {
  return shared.realDepth === 0 ? shared.findLoop() : undefined;
}

type Leave = <T>(action: () => T) => T;
let leaveContext: Leave | undefined;

/** Whoever runs the loop decides which code is inside it. If it goes by async context, `leave` steps out of that. */
export function findLoopWith(find: () => Loop | undefined, leave?: Leave): void {
  leaveContext = leave;
  shared.findLoop = find;
}

/** Calls `action` with every binding passing through, and with nothing that it starts counted as an escape. */
export function forReal<T>(action: () => T): T {
  shared.realDepth++;
  try {
    return leaveContext ? leaveContext(action) : action();
  } finally {
    shared.realDepth--;
  }
}
