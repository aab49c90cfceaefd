import v8 from 'node:v8';
import type { StartingLine } from '../host/origins.ts';
import type { FollowedRequest } from '../host/requests.ts';
import { PromiseTag, type AsyncOwner } from '../host/tags.ts';
import type { CallSite } from '../messages.ts';
import { guarded } from '../warn.ts';
import { readAwaiters } from './await-chain.ts';
import type { RawAwait } from './messages.ts';

const MAX_RECENT = 2048;
const MAX_LASTING = 1000;
/** Reading one chain costs about 15 µs. */
const READS_AT_ONCE = 64;

/** `order` counts the promises made before this one. */
type Recent = { awaited: object; order: number };

/** An `await` or `then` that has outlasted a look. Its promise is held weakly, so that the host can still free it. */
type Lasting = { awaited: WeakRef<object>; order: number; scope: AsyncOwner; chain: CallSite[] };

const isSamePosition = (a: CallSite, b: CallSite) =>
  a.line === b.line && a.column === b.column && a.frame.url === b.frame.url;

/** Knows which awaits have not finished. It takes no stack as they are made, as nearly all finish at once. */
export class AwaitWatch {
  /** How many promises have been continued, by `await` or `then`. */
  made = 0;
  /** By the promise that `await` or `then` made, which settles once the waiter has run. */
  readonly #recent = new Map<object, Recent>();
  #lastingOf = new WeakMap<object, Lasting>();
  readonly #lasting = new Set<Lasting>();
  #lastResumed: { origin: StartingLine; order: number } | undefined;
  #madeAtLastLook = 0;
  #isReading = false;
  #stopHook: (() => void) | undefined;

  get isOn(): boolean {
    return this.#stopHook !== undefined;
  }

  start(): void {
    this.#stopHook ??= v8.promiseHooks.createHook({
      init: (promise, awaited: object | undefined) => {
        if (!awaited || this.#isReading) return;
        if (this.#recent.set(promise, { awaited, order: ++this.made }).size > MAX_RECENT) this.#dropOlderHalf();
      },
      settled: (promise) => this.#settled(promise),
    }) as () => void;
  }

  stop(): void {
    this.#stopHook?.();
    this.#stopHook = undefined;
    this.#recent.clear();
    this.#lasting.clear();
    this.#lastingOf = new WeakMap();
  }

  /** Reads the chains of awaits that were already there at the last look, and lets go of their promises. */
  look(): void {
    this.#keep([...this.#recent].filter(([, { order }]) => order <= this.#madeAtLastLook));
    this.#madeAtLastLook = this.made;
  }

  /** Brings every chain up to date. They are ready once the microtask queue is empty. */
  lookAtAll(): void {
    for (const lasting of this.#lasting) this.#read(lasting);
    this.#keep([...this.#recent]);
  }

  chainsByRequest(): Map<FollowedRequest, CallSite[]> {
    const chains = new Map<FollowedRequest, CallSite[]>();
    for (const { scope, chain } of this.#lasting) {
      const request = scope.request?.root;
      if (request && chain.length >= (chains.get(request)?.length ?? 1)) chains.set(request, chain);
    }
    return chains;
  }

  /** Those that no request waits on. */
  unfinished(): RawAwait[] {
    const resumed = this.#lastResumed;
    return [...this.#lasting].flatMap(({ scope: { request, origin }, chain, order }) => {
      const known = chain.length > 0 ? chain : origin?.isDirect ? [origin.line] : [];
      const resumedSince = resumed && resumed.order >= order ? resumed.origin.stack : null;
      return known.length > 0 && !request?.root.response && !request?.hasEnded
        ? { chain: known, isGuess: known !== chain, resumedSince }
        : [];
    });
  }

  #settled(promise: object): void {
    if (!this.#recent.delete(promise)) {
      const lasting = this.#lasting.size > 0 ? this.#lastingOf.get(promise) : undefined;
      if (!lasting) return;
      this.#finished(lasting);
    }
    const { origin, isOwn } = PromiseTag.of(promise);
    if (isOwn && origin?.isDirect) this.#lastResumed = { origin, order: this.made };
  }

  /** A function can go on while a promise under it stays pending, as the loser of a race does. */
  #finished(lasting: Lasting): void {
    this.#lasting.delete(lasting);
    const [resumed] = lasting.chain;
    if (!resumed) return;
    for (const other of this.#lasting) {
      const at = other.chain.findIndex((site) => isSamePosition(site, resumed));
      const isOtherRequest = other.scope.request !== lasting.scope.request;
      if (at >= 0 && !isOtherRequest && !(at === 0 && other.order > lasting.order)) other.chain.length = at;
    }
  }

  #keep(entries: [object, Recent][]): void {
    // The oldest are the program's outermost functions, and the newest are where it stopped.
    const kept = new Set([...entries.slice(0, READS_AT_ONCE), ...entries.slice(-READS_AT_ONCE)]);
    for (const [promise] of entries) this.#recent.delete(promise);
    for (const [promise, { awaited, order }] of kept) {
      const lasting = { awaited: new WeakRef(awaited), order, scope: PromiseTag.of(promise), chain: [] };
      this.#lastingOf.set(promise, lasting);
      this.#lasting.add(lasting);
      this.#read(lasting);
    }
    if (this.#lasting.size <= MAX_LASTING) return;
    for (const lasting of [...this.#lasting].slice(READS_AT_ONCE, MAX_LASTING / 2)) this.#lasting.delete(lasting);
  }

  #read(lasting: Lasting): void {
    const awaited = lasting.awaited.deref();
    if (!awaited) return;
    this.#isReading = true;
    try {
      readAwaiters(
        awaited,
        guarded((chain: CallSite[]) => void (lasting.chain = chain)),
      );
    } finally {
      this.#isReading = false;
    }
  }

  #dropOlderHalf(): void {
    for (const promise of [...this.#recent.keys()].slice(READS_AT_ONCE, MAX_RECENT / 2)) this.#recent.delete(promise);
  }
}
