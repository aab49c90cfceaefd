// Tells the code of a simulation from the test runner's. Code is inside while the virtual loop is on the stack, and
// also when something real, such as an `import()`, resumes a promise that was made inside.
import { AsyncLocalStorage, createHook, executionAsyncResource, type HookCallbacks } from 'node:async_hooks';
import { findLoopWith } from '../loop/current.ts';
import type { Loop } from '../loop/loop.ts';
import { isVirtual } from '../loop/operation.ts';
import { real, shared } from '../loop/real.ts';
import { escapes, isQueued } from './escapes.ts';
import { enableLightly, runningPromise } from './promise-marks.ts';

export interface Occupant {
  readonly loop: Loop;
  /** Its code is running, though the virtual loop did not call it. */
  resumedFromOutside(): void;
  escaped(type: string, asyncId: number): void;
}

const UNHOOK_AFTER_MS = 5;
const OWNER = Symbol('loopscope');
type Owned = { [OWNER]?: number };

/** From Node 24, V8 carries a context across promises for nothing. Before that, a hook marks each promise. */
const context = '_enable' in AsyncLocalStorage.prototype ? undefined : new AsyncLocalStorage<number | undefined>();

let occupant: Occupant | undefined;
let loop: Loop | undefined;
/** A number, so that a promise that outlives its run does not keep the run in memory. */
let stay = 0;
let isCallingIn = false;
let isHooked = false;
let stopMarking: (() => void) | undefined;
let unhooking: NodeJS.Timeout | undefined;

export function isInside(): boolean {
  if (!loop) return false;
  if (loop.isDriving || isCallingIn) return true;
  return (context ? context.getStore() : ((runningPromise ?? executionAsyncResource()) as Owned)[OWNER]) === stay;
}

function findLoop(): Loop | undefined {
  if (!loop || loop.isDriving) return loop;
  if (!isInside()) return undefined;
  if (!isCallingIn) occupant!.resumedFromOutside();
  return loop;
}

function mark(resource: Owned): void {
  if (shared.realDepth === 0 && isInside()) resource[OWNER] = stay;
}

const callbacks: HookCallbacks & { trackPromises: boolean } = {
  trackPromises: !context,
  init(id, type, _trigger, resource: Owned) {
    if (isVirtual(type, resource) || shared.realDepth > 0) return;
    if (isQueued(type)) {
      if (!context) mark(resource);
    } else if (findLoop() && escapes(loop!, type, resource)) occupant!.escaped(type, id);
  },
};
const hook = createHook(callbacks);
const leave = context && (<T>(action: () => T): T => context.run(undefined, action));

/** `start` starts the occupant's loop. */
export function moveIn(next: Occupant, start: () => void): void {
  stay++;
  findLoopWith(findLoop, leave);
  if (context) context.run(stay, start);
  else start();
  occupant = next;
  loop = next.loop;
  if (isHooked) return;
  isHooked = true;
  if (context) hook.enable();
  else stopMarking = enableLightly(hook, mark);
}

function unhookIfVacant(): void {
  unhooking = undefined;
  if (loop) return;
  hook.disable();
  stopMarking?.();
  isHooked = false;
}

export function moveOut(): void {
  occupant = loop = undefined;
  // The hook does nothing now. Switching it is dear, and the next run is usually moments away.
  unhooking ??= real.setTimeout(unhookIfVacant, UNHOOK_AFTER_MS).unref();
}

/** Calls code of the simulation from a real callback. */
export function callIn<T>(action: () => T): T {
  const wasCallingIn = isCallingIn;
  isCallingIn = true;
  try {
    return action();
  } finally {
    isCallingIn = wasCallingIn;
  }
}
