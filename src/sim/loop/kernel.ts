import { IoOperation, type IoRequest } from './io.ts';
import type { Loop } from './loop.ts';

export interface EventRequest extends IoRequest {
  /** Any object that stands for the descriptor. Its events arrive in order, one in each poll. */
  readonly stream: object;
  /** Among the events that have a place, a batch keeps that order, lowest first. Asked as the poll begins. */
  readonly place?: () => number;
  /** For a request to a real server, which server that is. */
  readonly server?: string;
  run(): void;
}

export class KernelEvent extends IoOperation {
  readonly request: EventRequest;

  constructor(loop: Loop, request: EventRequest) {
    super(loop, request);
    this.request = request;
  }

  get kind(): 'kernel' {
    return 'kernel';
  }

  override get isCertain(): boolean {
    return this.maxMs === 0 || super.isCertain;
  }

  run(): void {
    this.request.run();
  }
}

/** Descriptors that are ready, or will be. Their events do not keep the loop alive: their handles do. */
export class Kernel {
  readonly streams = new Map<object, KernelEvent[]>();
  readonly #loop: Loop;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  ready(request: EventRequest): void {
    const event = new KernelEvent(this.#loop, request);
    const queue = this.streams.get(request.stream);
    if (queue) queue.push(event);
    else this.streams.set(request.stream, [event]);
    this.#loop.observer?.queued?.(event);
  }

  /** Drops what a closed descriptor had yet to deliver, even from the batch in progress. */
  cancel(stream: object): void {
    for (const event of this.streams.get(stream) ?? []) this.#loop.observer?.cancelled?.(event);
    this.streams.delete(stream);
  }

  heads(): KernelEvent[] {
    return Array.from(this.streams.values(), (queue) => queue[0]!);
  }

  isHead(event: KernelEvent): boolean {
    return this.streams.get(event.request.stream)?.[0] === event;
  }

  take({ request: { stream } }: KernelEvent): void {
    const queue = this.streams.get(stream)!;
    queue.shift();
    if (queue.length === 0) this.streams.delete(stream);
  }
}
