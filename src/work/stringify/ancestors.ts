import types from 'node:util/types';
import { changed, tooDeep, unwritable } from '../errors.ts';

/** An array or object that is being written. Frames are reused, as most live for a few members only. */
export type OpenContainer = {
  holder: Record<string | number, unknown>;
  /** Undefined for an array. */
  keys: readonly string[] | undefined;
  length: number;
  next: number;
  isEmpty: boolean;
};

/** Comparing with this many ancestors costs less than keeping them in a set. */
const COMPARED_DEPTH = 48;
const SHOWN_KEYS = 12;
/** Watching every level at each pause would take quadratic time. */
const WATCHED_DEPTH = 1000;

/** Reads an item without running a getter. */
const peek = (array: object, index: number): unknown => Object.getOwnPropertyDescriptor(array, index)?.value;

/** The containers from the root to the one being written. */
export class Ancestors {
  depth = 0;
  private readonly frames: OpenContainer[] = [];
  private deep: Set<object> | undefined;
  private readonly maxDepth: number;

  constructor(maxDepth: number) {
    this.maxDepth = maxDepth;
  }

  get top(): OpenContainer | undefined {
    return this.depth === 0 ? undefined : this.frames[this.depth - 1];
  }

  enter(value: object): OpenContainer {
    const { depth, frames } = this;
    for (let level = Math.min(depth, COMPARED_DEPTH) - 1; level >= 0; level--) {
      if ((frames[level] as OpenContainer).holder === value) throw this.cycle();
    }
    if (depth >= COMPARED_DEPTH) {
      this.deep ??= new Set();
      if (this.deep.size === this.deep.add(value).size) throw this.cycle();
    }
    if (depth >= this.maxDepth) throw tooDeep(this.maxDepth);
    const holder = value as OpenContainer['holder'];
    if (depth === frames.length) frames.push({ holder, keys: undefined, length: 0, next: 0, isEmpty: true });
    const frame = frames[this.depth++] as OpenContainer;
    frame.holder = holder;
    frame.next = 0;
    frame.isEmpty = true;
    return frame;
  }

  leave(frame: OpenContainer): void {
    if (--this.depth >= COMPARED_DEPTH) this.deep?.delete(frame.holder);
  }

  /**
   * Call at a pause. Returns a function that throws if an open array has since shrunk, or its items have moved:
   * the rest of it would be written with gaps, repeats or nulls. Items added at the end do no harm.
   */
  watchArrays(): () => void {
    const watched: { level: number; array: unknown[]; length: number; indexes: number[]; items: unknown[] }[] = [];
    for (let level = Math.min(this.depth, WATCHED_DEPTH) - 1; level >= 0; level--) {
      const { holder, keys, next, length } = this.frames[level] as OpenContainer;
      if (keys || next >= length || types.isProxy(holder)) continue;
      const array = holder as unknown as unknown[];
      const indexes = [0, next - 1, next, length - 1];
      const items = indexes.map((index) => peek(array, index));
      watched.push({ level, array, length: Math.min(length, array.length), indexes, items });
    }
    return () => {
      for (const { level, array, length, indexes, items } of watched) {
        const isSame = array.length >= length && indexes.every((index, at) => Object.is(peek(array, index), items[at]));
        if (!isSame) throw changed(this.path(level));
      }
    };
  }

  /** The way to the member being written, such as `value["users"][3]`. */
  path(depth = this.depth): string {
    const shown = this.frames.slice(Math.max(0, depth - SHOWN_KEYS), depth);
    const steps = shown.map(({ keys, next }) => `[${JSON.stringify(keys?.[next - 1]?.slice(0, 40) ?? next - 1)}]`);
    return `value${depth > SHOWN_KEYS ? '…' : ''}${steps.join('')}`;
  }

  private cycle(): TypeError {
    const message = `Converting circular structure to JSON at ${this.path()}. Leave it out with a replacer or toJSON.`;
    return unwritable('LOOPSCOPE_JSON_CYCLE', message);
  }
}
