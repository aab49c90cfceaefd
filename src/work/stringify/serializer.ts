import types from 'node:util/types';
import { isYieldDue } from '../budget.ts';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  cutBetweenPairs,
  LINE_FEED,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  SPACE,
} from '../characters.ts';
import { unwritable } from '../errors.ts';
import { Ancestors, type OpenContainer } from './ancestors.ts';
import {
  collect,
  reserve,
  writeNumber,
  writeRepeated,
  writeString,
  writeStringContent,
  writeText,
  writeUnit,
  writtenChars,
} from './output.ts';

export type ReplacerFunction = (this: Record<string, unknown>, key: string, value: unknown) => unknown;
export type Format = {
  replacer: ReplacerFunction | undefined;
  onlyKeys: readonly string[] | undefined;
  /** Undefined for output on one line. */
  gap: string | undefined;
};

/** Getters and `toJSON` can take any time while writing little. */
const MEMBERS_BETWEEN_CLOCK_READS = 64;

const MIN_RUN_ITEMS = 16;

const { isBoxedPrimitive } = types;
const { isRawJSON } = JSON as { isRawJSON?: (value: unknown) => value is { rawJSON: string } };

/**
 * Follows the steps of `JSON.stringify`, with a stack of its own so that it can pause. Handing parts to native would
 * mean measuring them first, and so running each getter twice.
 */
export class Serializer {
  done = false;
  private readonly root: unknown;
  private readonly replacer: Format['replacer'];
  private readonly onlyKeys: Format['onlyKeys'];
  private readonly gap: Format['gap'];
  private readonly sliceChars: number;
  private readonly ancestors: Ancestors;
  private readonly mayWriteRuns: boolean;
  private readonly run: unknown[] = [];
  private checkUnchanged: (() => void) | undefined;
  private started = false;
  /** What is left of a string that is longer than a slice. */
  private longString = '';

  constructor(root: unknown, format: Format, maxDepth: number, sliceChars: number) {
    this.root = root;
    this.replacer = format.replacer;
    this.onlyKeys = format.onlyKeys;
    this.gap = format.gap;
    this.sliceChars = sliceChars;
    this.mayWriteRuns = format.replacer === undefined && format.gap === undefined && !('toJSON' in Array.prototype);
    this.ancestors = new Ancestors(maxDepth);
  }

  /** The next slice of output, which may be empty. It never ends inside a surrogate pair. */
  step(): string {
    this.checkUnchanged?.();
    return collect(() => {
      if (!this.started) this.writeRoot();
      if (this.longString === '') this.writeMembers();
      else this.writeStringPiece();
      this.done = this.ancestors.depth === 0 && this.longString === '';
      if (!this.done) this.checkUnchanged = this.ancestors.watchArrays();
    });
  }

  private writeRoot(): void {
    this.started = true;
    const value = this.prepare({ '': this.root }, '', this.root);
    if (hasJsonForm(value)) this.writeValue(value);
  }

  private writeMembers(): void {
    const { ancestors, sliceChars } = this;
    let frame = ancestors.top;
    for (let members = 1; frame; members++) {
      reserve();
      if (frame.next < frame.length) frame = this.writeMember(frame) ?? frame;
      else {
        this.close(frame);
        frame = ancestors.top;
      }
      if (writtenChars() >= sliceChars || this.longString.length > 0) return;
      if (members % MEMBERS_BETWEEN_CLOCK_READS === 0 && isYieldDue()) return;
    }
  }

  private writeMember(frame: OpenContainer): OpenContainer | undefined {
    const { holder, keys } = frame;
    if (keys === undefined) {
      const item = holder[frame.next++];
      const startsRun =
        frame.length - frame.next >= MIN_RUN_ITEMS && this.mayWriteRuns && isSimple(item, this.sliceChars);
      return startsRun ? this.writeRun(frame, item) : this.writeItem(frame, item);
    }
    const key = keys[frame.next++] as string;
    const value = this.prepare(holder, key, holder[key]);
    if (!hasJsonForm(value)) return undefined;
    this.separate(frame);
    writeString(key);
    writeUnit(COLON);
    if (this.gap !== undefined) writeUnit(SPACE);
    return this.writeValue(value);
  }

  /** Writes the item that was read last. */
  private writeItem(frame: OpenContainer, found: unknown): OpenContainer | undefined {
    const item = this.prepare(frame.holder, frame.next - 1, found);
    this.separate(frame);
    return this.writeValue(hasJsonForm(item) ? item : null);
  }

  /** Writing a primitive runs none of the caller's code, so native can take a row of them at once. */
  private writeRun(frame: OpenContainer, first: unknown): OpenContainer | undefined {
    const { holder, length } = frame;
    const { sliceChars } = this;
    const { run } = this;
    run[0] = first;
    let count = 1;
    let { next } = frame;
    let item = first;
    let isItemInRun = true;
    for (let chars = 0; isItemInRun && next < length && chars < sliceChars; ) {
      chars += typeof item === 'string' ? item.length + 3 : 8;
      item = holder[next++];
      isItemInRun = isSimple(item, sliceChars);
      if (isItemInRun) run[count++] = item;
    }
    frame.next = next;
    run.length = count;
    this.separate(frame);
    if (count === 1) this.writeValue(first);
    else writeText(JSON.stringify(run).slice(1, -1));
    return isItemInRun ? undefined : this.writeItem(frame, item);
  }

  /** Applies `toJSON` and the replacer. */
  private prepare(holder: OpenContainer['holder'], key: string | number, found: unknown): unknown {
    let value = found;
    if ((typeof value === 'object' && value !== null) || typeof value === 'function' || typeof value === 'bigint') {
      const { toJSON } = value as { toJSON?: unknown };
      if (typeof toJSON === 'function') value = Reflect.apply(toJSON, value, [`${key}`]);
    }
    return this.replacer === undefined ? value : this.replacer.call(holder, `${key}`, value);
  }

  /** Returns the frame of a container, whose members are still to be written. */
  private writeValue(value: unknown): OpenContainer | undefined {
    if (typeof value === 'string') {
      if (value.length <= this.sliceChars) writeString(value);
      else {
        writeUnit(QUOTE);
        this.longString = value;
      }
    } else if (typeof value === 'number') writeNumber(value);
    else if (typeof value === 'object' && value !== null) return this.writeObject(value);
    else if (typeof value === 'bigint') {
      const message = `Do not know how to serialize a BigInt at ${this.ancestors.path()}. Convert it with a replacer.`;
      throw unwritable('LOOPSCOPE_JSON_BIGINT', message);
    } else writeText(value === null ? 'null' : value ? 'true' : 'false');
    return undefined;
  }

  private writeObject(value: object): OpenContainer | undefined {
    const isArray = Array.isArray(value);
    if (!isArray && isBoxedPrimitive(value) && !types.isSymbolObject(value)) return this.writeValue(unbox(value));
    const frame = this.ancestors.enter(value);
    if (isArray) {
      frame.keys = undefined;
      // A proxy can give any length.
      frame.length = Math.trunc(value.length);
    } else {
      const keys = this.onlyKeys ?? Object.keys(value);
      if ((keys[0] === 'rawJSON' || this.onlyKeys) && isRawJSON?.(value)) {
        this.ancestors.leave(frame);
        writeText(value.rawJSON);
        return undefined;
      }
      frame.keys = keys;
      frame.length = keys.length;
    }
    writeUnit(isArray ? OPEN_ARRAY : OPEN_OBJECT);
    return frame;
  }

  private close(frame: OpenContainer): void {
    this.ancestors.leave(frame);
    if (this.gap !== undefined && !frame.isEmpty) this.breakLine(this.gap);
    writeUnit(frame.keys === undefined ? CLOSE_ARRAY : CLOSE_OBJECT);
  }

  private separate(frame: OpenContainer): void {
    if (frame.isEmpty) frame.isEmpty = false;
    else writeUnit(COMMA);
    if (this.gap !== undefined) this.breakLine(this.gap);
  }

  private breakLine(gap: string): void {
    writeUnit(LINE_FEED);
    writeRepeated(gap, this.ancestors.depth);
  }

  private writeStringPiece(): void {
    const { longString, sliceChars } = this;
    const cut = cutBetweenPairs(longString, sliceChars);
    this.longString = longString.slice(cut);
    writeStringContent(longString.slice(0, cut));
    if (this.longString === '') writeUnit(QUOTE);
  }
}

const hasJsonForm = (value: unknown): boolean =>
  value !== undefined && typeof value !== 'function' && typeof value !== 'symbol';

const isSimple = (item: unknown, maxChars: number): boolean =>
  typeof item === 'number' ||
  (typeof item === 'string' && item.length <= maxChars) ||
  typeof item === 'boolean' ||
  item === null;

function unbox(boxed: object): unknown {
  if (types.isNumberObject(boxed)) return +boxed;
  if (types.isStringObject(boxed)) return String(boxed);
  return types.isBooleanObject(boxed) ? Boolean.prototype.valueOf.call(boxed) : BigInt.prototype.valueOf.call(boxed);
}
