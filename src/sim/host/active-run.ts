// Tells the code of a simulation from the test runner's. Code is inside while the virtual loop is on the stack, and
// also when something real, such as an `import()`, resumes a promise that was made inside.
import { AsyncLocalStorage, createHook, executionAsyncResource, type HookCallbacks } from 'node:async_hooks';
import type { Loop } from '../loop/loop.ts';
import { isVirtual } from '../loop/operation.ts';
import { enableLightly, runningPromise } from '../node/promise-marks.ts';
import { leaveContextWith, real, realDepth } from '../node/real.ts';
import { NODE_TRAITS } from '../node/versions.ts';

/** The run that has this thread. There is at most one. */
export interface ActiveRun {
  readonly loop: Loop;
  /** All code on the thread is its own, as when it is a whole script. */
  readonly ownsProcess?: boolean;
  /** Its code is running, though the virtual loop did not call it. */
  resumedFromOutside(): void;
  tickQueued?(tick: object): void;
  /** Its code has made an async resource that is neither the virtual loop's nor in one of Node's own queues. */
  resourceCreated(type: string, resource: object, asyncId: number): void;
}

const UNHOOK_AFTER_MS = 5;
const OWNER = Symbol('loopscope');
type Owned = { [OWNER]?: number };

/** Where V8 carries no context across promises, a hook marks each promise with the run that made it. */
const context = NODE_TRAITS.hasContextFrames ? new AsyncLocalStorage<number | undefined>() : undefined;
const leave = context && (<T>(action: () => T): T => context.run(undefined, action));

let active: ActiveRun | undefined;
let loop: Loop | undefined;
/** A number, so that a promise that outlives its run does not keep the run in memory. */
let runId = 0;
let isCallingIn = false;
let isHooked = false;
let stopMarking: (() => void) | undefined;
let unhooking: NodeJS.Timeout | undefined;

export function isInside(): boolean {
  if (!loop) return false;
  if (loop.isDriving || isCallingIn || active!.ownsProcess) return true;
  return context?.getStore() === runId || ((runningPromise ?? executionAsyncResource()) as Owned)[OWNER] === runId;
}

/** The loop that the calling code runs on. Outside a simulation there is none, and a binding passes the call through. */
export function currentLoop(): Loop | undefined {
  if (realDepth > 0) return undefined;
  if (!loop || loop.isDriving) return loop;
  if (!isInside()) return undefined;
  if (!isCallingIn) active!.resumedFromOutside();
  return loop;
}

function mark(resource: Owned): void {
  if (realDepth === 0 && (loop?.isDriving || isInside())) resource[OWNER] = runId;
}

/** Has the callbacks of a native resource count as inside, though it is the real loop that makes them. */
export function markAsInside(resource: object): void {
  mark(resource);
}

/** Node's own queues, which it drains after each virtual callback. */
const isQueued = (type: string): boolean => type === 'PROMISE' || type === 'TickObject' || type === 'Microtask';

const callbacks: HookCallbacks & { trackPromises: boolean } = {
  trackPromises: !context,
  init(id, type, _trigger, resource: Owned) {
    if (isVirtual(type, resource) || realDepth > 0) return;
    if (isQueued(type)) {
      if (!context) mark(resource);
      if (type === 'TickObject' && active?.tickQueued && isInside()) active.tickQueued(resource);
    } else if (currentLoop()) active!.resourceCreated(type, resource, id);
  },
};
const hook = createHook(callbacks);

/** `start` starts the run's loop. */
export function enterRun(run: ActiveRun, start: () => void): void {
  runId++;
  if (!isHooked && (context || run.ownsProcess)) hook.enable();
  else if (!isHooked) stopMarking = enableLightly(hook, mark);
  isHooked = true;
  if (context && !run.ownsProcess) {
    leaveContextWith(leave);
    context.run(runId, start);
  } else start();
  active = run;
  loop = run.loop;
}

function unhookIfIdle(): void {
  unhooking = undefined;
  if (loop) return;
  hook.disable();
  stopMarking?.();
  isHooked = false;
}

export function leaveRun(): void {
  const mayBeLast = !active?.ownsProcess;
  active = loop = undefined;
  // The hook does nothing now. Switching it is dear, and the next run is usually moments away.
  if (mayBeLast) unhooking ??= real.setTimeout(unhookIfIdle, UNHOOK_AFTER_MS).unref();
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
