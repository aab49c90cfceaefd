import { forReal, real } from '../node/real.ts';
import type { Loop } from './loop.ts';

export interface HandleOptions {
  /**
   * For something real, whose events come when they come.
   * - `paced`: it may stay silent for ever, like a socket. While the loop waits, virtual time runs at real speed.
   * - `awaited`: it is sure to answer. Virtual time stands still until it does.
   */
  readonly outside?: 'paced' | 'awaited';
  /** It may turn out not to be real, so waiting for it does not yet count against the run's coverage. */
  readonly isInDoubt?: boolean;
}

/** Something open. While referenced, it keeps the loop alive. */
export class Handle {
  /** For a deadlock report: `a server listening on port 3000`. */
  description: string;
  /** May change while the handle is open. */
  outside: HandleOptions['outside'];
  readonly isInDoubt: boolean;
  /** For a real connection: whether all that was asked of it has been answered. */
  isIdle: (() => boolean) | undefined;
  readonly site: unknown;
  readonly #handles: Handles;

  constructor(handles: Handles, description: string, site: unknown, options: HandleOptions) {
    this.#handles = handles;
    this.description = description;
    this.site = site;
    this.outside = options.outside;
    this.isInDoubt = options.isInDoubt ?? false;
  }

  ref(): void {
    if (this.#handles.open.has(this)) this.#handles.referenced.add(this);
    this.#handles.wake();
  }

  unref(): void {
    this.#handles.referenced.delete(this);
    this.#handles.wake();
  }

  hasRef(): boolean {
    return this.#handles.referenced.has(this);
  }

  close(): void {
    this.#handles.open.delete(this);
    this.unref();
  }
}

export class Handles {
  readonly open = new Set<Handle>();
  readonly referenced = new Set<Handle>();
  readonly #loop: Loop;
  /** The real timer that ends a `sleep`. */
  alarm: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  add(description: string, options: HandleOptions): Handle {
    const handle = new Handle(this, description, this.#loop.captureHandleSite?.(), options);
    this.open.add(handle);
    this.referenced.add(handle);
    return handle;
  }

  /** How the real things that the loop is open to let time pass. An unreferenced one is not waited for. */
  get outside(): HandleOptions['outside'] {
    let pace: HandleOptions['outside'];
    for (const { outside } of this.referenced) {
      if (outside === 'awaited') return outside;
      pace ??= outside;
    }
    return pace;
  }

  /** Whether every real thing that is open is a connection with no answer to come. */
  get areIdle(): boolean {
    return [...this.referenced].every(({ outside, isIdle }) => !outside || isIdle?.());
  }

  /** Waits in real time for `wake`, or for `ms` if that is finite. */
  sleep(ms: number): Promise<void> {
    return forReal(
      () =>
        new Promise((resolve) => {
          const timer = (this.alarm = Number.isFinite(ms) ? real.setTimeout(() => this.wake(), ms) : undefined);
          this.#wake = () => {
            this.#wake = undefined;
            real.clearTimeout(timer);
            resolve();
          };
        }),
    );
  }

  wake(): void {
    this.#wake?.();
  }
}
