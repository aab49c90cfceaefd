// Tells the code of a simulation from the test runner's. Code is inside while the virtual loop is on the stack, and
// also when something real, such as an `import()`, resumes a promise that was made inside.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { findLoopWith } from '../loop/current.ts';
import type { Loop } from '../loop/loop.ts';
import { shared } from '../loop/real.ts';
import { escapes, isQueued } from './escapes.ts';

export interface Occupant {
  readonly loop: Loop;
  /** Its code is running, though the virtual loop did not call it. */
  resumedFromOutside(): void;
  escaped(type: string, asyncId: number): void;
}

const OWNER = Symbol('loopscope');
type Owned = { [OWNER]?: number };

let occupant: Occupant | undefined;
let loop: Loop | undefined;
/** A number, so that a promise that outlives its run does not keep the run in memory. */
let stay = 0;
let isCallingIn = false;

export function isInside(): boolean {
  if (!loop) return false;
  return loop.isDriving || isCallingIn || (executionAsyncResource() as Owned)[OWNER] === stay;
}

function findLoop(): Loop | undefined {
  if (!loop || loop.isDriving) return loop;
  if (!isInside()) return undefined;
  if (!isCallingIn) occupant!.resumedFromOutside();
  return loop;
}

const hook = createHook({
  init(id, type, _trigger, resource: Owned) {
    if (shared.realDepth > 0 || !isInside()) return;
    if (isQueued(type)) resource[OWNER] = stay;
    else if (escapes(findLoop()!, type, resource)) occupant!.escaped(type, id);
  },
});

export function moveIn(next: Occupant): void {
  occupant = next;
  loop = next.loop;
  stay++;
  findLoopWith(findLoop);
  hook.enable();
}

export function moveOut(): void {
  occupant = loop = undefined;
  hook.disable();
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
