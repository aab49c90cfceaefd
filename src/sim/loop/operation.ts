import type { ItemKind } from '../../model/trace.ts';
import { AsyncScope } from '../node/async-scope.ts';
import type { Loop } from './loop.ts';
import { type Alternative, mix } from './scheduler.ts';

/** The type under which async hooks see the virtual loop's own resources, other than timers and immediates. */
export const OPERATION_TYPE = 'LoopscopeOperation';

/** A callback that the loop will run, in the async context of the code that asked for it. */
export abstract class Operation extends AsyncScope implements Alternative {
  declare readonly loop: Loop;
  declare readonly id: number;
  declare readonly key: number;
  declare readonly chain: number;
  declare readonly site: unknown;
  declare children: number;
  abstract readonly kind: ItemKind;
  abstract readonly code: string;

  constructor(loop: Loop, site?: unknown, type = OPERATION_TYPE) {
    super(type);
    this.loop = loop;
    this.id = loop.nextOperationId();
    // Fields that only a search or a trace reads are left off otherwise: a million timers would feel each one.
    if (site ?? loop.captureSite) this.site = site ?? loop.captureSite?.();
    if (!loop.scheduler) return;
    const parent = loop.running;
    const birthOrder = parent ? parent.children++ : this.id - 1;
    this.key = mix(parent?.key ?? 0, birthOrder);
    this.chain = parent && birthOrder === 0 ? parent.chain : this.key;
    this.children = 0;
  }

  get label(): string {
    return this.code;
  }

  abstract run(): void;
}

/** Whether a resource that an async hook has seen is the virtual loop's. */
export const isVirtual = (type: string, resource: object): boolean =>
  type === OPERATION_TYPE || ((type === 'Timeout' || type === 'Immediate') && resource instanceof Operation);

export class Callback extends Operation {
  readonly kind: ItemKind;
  readonly code: string;
  readonly run: () => void;

  constructor(loop: Loop, kind: ItemKind, code: string, run: () => void) {
    super(loop);
    this.kind = kind;
    this.code = code;
    this.run = run;
  }
}

/** Gives callbacks until it has no more. Resuming nested generators for each would cost as much as a timer does. */
export type Series = () => Operation | undefined;

/** What a phase hands to the driver: callbacks to run and drain after, or real work to wait for. */
export type Steps = Generator<Operation | Series | Promise<unknown>, void, void>;
