import { keepSource } from './source-text.ts';

/** `JSON.parse`, or undefined where it throws. Its errors give no position for many faults, so the parser finds it. */
export function tryParse(text: string, keepsSource = false): unknown {
  try {
    return keepsSource ? JSON.parse(text, keepSource) : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether text of this length can go to native in one call: it fits a slice, and cannot nest too deep. */
export const isSmall = (chars: number, sliceChars: number, maxDepth: number): boolean =>
  chars <= sliceChars && chars <= 2 * maxDepth;
