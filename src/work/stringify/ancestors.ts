import { tooDeep, unwritable } from '../errors.ts';

/** An array or object that is being written. Frames are reused, as most live for a few members only. */
export type Frame = {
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

/** The containers from the root to the one being written. */
export class Ancestors {
  depth = 0;
  private readonly frames: Frame[] = [];
  private deep: Set<object> | undefined;
  private readonly maxDepth: number;

  constructor(maxDepth: number) {
    this.maxDepth = maxDepth;
  }

  get top(): Frame | undefined {
    return this.depth === 0 ? undefined : this.frames[this.depth - 1];
  }

  enter(value: object): Frame {
    const { depth, frames } = this;
    for (let level = Math.min(depth, COMPARED_DEPTH) - 1; level >= 0; level--) {
      if ((frames[level] as Frame).holder === value) throw this.cycle();
    }
    if (depth >= COMPARED_DEPTH) {
      this.deep ??= new Set();
      if (this.deep.size === this.deep.add(value).size) throw this.cycle();
    }
    if (depth >= this.maxDepth) throw tooDeep(this.maxDepth);
    const holder = value as Frame['holder'];
    if (depth === frames.length) frames.push({ holder, keys: undefined, length: 0, next: 0, isEmpty: true });
    const frame = frames[this.depth++] as Frame;
    frame.holder = holder;
    frame.next = 0;
    frame.isEmpty = true;
    return frame;
  }

  leave(frame: Frame): void {
    if (--this.depth >= COMPARED_DEPTH) this.deep?.delete(frame.holder);
  }

  /** The way to the member being written, such as `value["users"][3]`. */
  path(): string {
    const shown = this.frames.slice(Math.max(0, this.depth - SHOWN_KEYS), this.depth);
    const steps = shown.map(({ keys, next }) => `[${JSON.stringify(keys?.[next - 1]?.slice(0, 40) ?? next - 1)}]`);
    return `value${this.depth > SHOWN_KEYS ? '…' : ''}${steps.join('')}`;
  }

  private cycle(): TypeError {
    const message = `Converting circular structure to JSON at ${this.path()}. Leave it out with a replacer or toJSON.`;
    return unwritable('LOOPSCOPE_JSON_CYCLE', message);
  }
}
