import { constants } from 'node:buffer';
import { badArgument } from './errors.ts';

export const DEFAULT_MAX_BYTES = 512 * 1024 * 1024;
export const DEFAULT_MAX_DEPTH = 1_000_000;
export const DEFAULT_MAX_RECORD_CHARS = 64 * 1024 * 1024;
export const MAX_STRING_CHARS = constants.MAX_STRING_LENGTH;
/** Not far past this, V8 ends the process instead of throwing. */
export const MAX_ARRAY_ITEMS = 100_000_000;
/** From 2 ** 23 keys on, V8 renumbers all of an object's keys for each new one. */
export const MAX_OBJECT_KEYS = 8_000_000;

export function limit(name: string, value: number | undefined, byDefault: number): number {
  if (value === undefined) return byDefault;
  if (typeof value === 'number' && value >= 0) return value;
  throw badArgument(name, 'a number from 0 to Infinity', value);
}
