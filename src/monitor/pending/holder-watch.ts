import type { AsyncHook } from 'node:async_hooks';
import { packageOf } from '../../model/format.ts';
import { enableWithoutPromises } from '../host/async-hook.ts';
import { captureStack, plainCallSite } from '../host/call-stack.ts';
import type { CallbackTracker } from '../host/callback-tracker.ts';
import type { StartingLine, Origins } from '../host/origins.ts';
import { ResourceTag } from '../host/tags.ts';
import type { CallSite } from '../messages.ts';
import { isLiveTimer, type LiveHandle, liveHandles, type ListedTimer } from './handles.ts';
import type { RawHolder } from './holders.ts';

const MAX_GROUPS = 50;
/** A stack costs about 10 µs. Past this many between two listings, a handle has the line that its callback has. */
const STACKS_PER_LISTING = 300;
/** A pool sets a timeout for each connection that it gets back, so stacks for timeouts are regained slowly. */
const TIMER_STACKS_REGAINED = 10;
const LASTING = new Set([
  'TCPWRAP',
  'TCPSERVERWRAP',
  'PIPEWRAP',
  'PIPESERVERWRAP',
  'TTYWRAP',
  'TLSWRAP',
  'UDPWRAP',
  'PROCESSWRAP',
  'FSEVENTWRAP',
  'STATWATCHER',
  'MESSAGEPORT',
  'WORKER',
]);

type Referable = { hasRef?(): boolean | undefined; _destroyed?: boolean };

/** Knows what keeps this thread's loop alive, and the application's line behind each. */
export class HolderWatch {
  readonly #tracker: CallbackTracker;
  readonly #lines: Origins;
  readonly #hook: AsyncHook;
  readonly #origins = new WeakMap<object, StartingLine>();
  /** For a handle that no line of the application led to: the package's frame that made it. */
  readonly #makers = new WeakMap<object, CallSite>();
  readonly #timers = new Set<ListedTimer>();
  readonly #workers = new Set<Referable>();
  #newTimers: ListedTimer[] = [];
  #immediate: Referable | undefined;
  #stacksLeft = STACKS_PER_LISTING;
  #timerStacksLeft = STACKS_PER_LISTING;
  #lastKeys = new Set<string>();

  constructor(tracker: CallbackTracker, lines: Origins) {
    this.#lines = lines;
    this.#tracker = tracker;
    const init = (_id: number, type: string, _trigger: number, resource: object) => {
      if (type === 'TickObject' || type === 'PROMISE') return;
      try {
        this.#created(type, resource, init);
      } catch {
        // A throw in a hook would end the process, and the only one possible here is a stack overflow.
      }
    };
    this.#hook = enableWithoutPromises({ init });
  }

  /** Lets go of the timers that have ended already, as most do. */
  onBeat(): void {
    if (this.#newTimers.length === 0) return;
    for (const timer of this.#newTimers) if (!timer._destroyed) this.#timers.add(timer);
    this.#newTimers = [];
  }

  stop(): void {
    this.#hook.disable();
  }

  list(): RawHolder[] {
    this.onBeat();
    this.#stacksLeft = STACKS_PER_LISTING;
    this.#timerStacksLeft = Math.min(STACKS_PER_LISTING, Math.max(0, this.#timerStacksLeft) + TIMER_STACKS_REGAINED);
    for (const timer of this.#timers) if (timer._destroyed) this.#timers.delete(timer);
    // A worker that has ended says neither yes nor no.
    for (const worker of this.#workers) if (worker.hasRef?.() === undefined) this.#workers.delete(worker);
    const plain = (kind: 'worker' | 'immediate', resource: Referable | undefined): LiveHandle[] =>
      resource?.hasRef?.() && !resource._destroyed
        ? [{ kind, detail: null, callback: null, resources: [resource] }]
        : [];
    const handles = [
      ...[...this.#workers].flatMap((worker) => plain('worker', worker)),
      ...liveHandles(this.#timers),
      ...plain('immediate', this.#immediate),
    ];
    this.#immediate = undefined;
    return this.#group(handles);
  }

  #group(handles: LiveHandle[]): RawHolder[] {
    const groups = new Map<string, RawHolder>();
    for (const { kind, detail, resources } of handles) {
      const origin = resources.map((resource) => this.#originOf(resource)).find(Boolean);
      const callback = (!origin && this.#makers.get(resources.find(Boolean) as object)) || null;
      const site = origin?.line ?? callback;
      const place = site ? `${site.frame.url}:${site.line}:${site.column}` : '';
      // A worker's own ports close with it.
      if (kind === 'port' && groups.has(`worker ${place}`)) continue;
      const key = `${kind} ${place}${kind === 'timeout' || !detail ? '' : ` ${detail}`}`;
      const group = groups.get(key) ?? { kind, detail, count: 0, openedAt: origin?.stack ?? [], callback };
      if (group.detail !== detail) group.detail = null;
      group.count++;
      if (groups.size < MAX_GROUPS) groups.set(key, group);
    }
    const earlier = this.#lastKeys;
    this.#lastKeys = new Set(groups.keys());
    // These come and go all the time, and hold a process only if they are always there.
    return [...groups].flatMap(([key, group]) => (/^(?:job|immediate) /.test(key) && !earlier.has(key) ? [] : group));
  }

  #originOf(resource: unknown): StartingLine | undefined {
    if (typeof resource !== 'object' || !resource) return undefined;
    return this.#origins.get(resource) ?? ResourceTag.of(resource)?.scope.origin ?? undefined;
  }

  #created(type: string, resource: object, hook: (...args: never[]) => void): void {
    if (type === 'Immediate') return void (this.#immediate = resource);
    if (type === 'Timeout') {
      const timer = resource as ListedTimer;
      if (!isLiveTimer(timer)) return;
      this.#newTimers.push(timer);
      const mayCapture = timer._repeat ? this.#stacksLeft-- > 0 : !this.#tracker.request && this.#timerStacksLeft-- > 0;
      if (mayCapture && !this.#originOf(timer)) this.#noteOrigin(timer, hook);
    } else if (LASTING.has(type)) {
      if (type === 'WORKER') this.#workers.add(resource);
      if (this.#stacksLeft-- > 0) this.#noteOrigin(resource, hook);
    }
  }

  #noteOrigin(resource: object, hook: (...args: never[]) => void): void {
    const inherited = this.#tracker.origin;
    const found = this.#lines.capture(hook, inherited === null);
    const origin = found === 'library' ? inherited : found;
    if (origin && typeof origin !== 'string') return void this.#origins.set(resource, origin);
    const maker = captureStack(hook).find((site) => packageOf(site.getFileName() ?? '') !== null);
    if (maker) this.#makers.set(resource, plainCallSite(maker));
  }
}
