/** `JSON.parse`, or undefined where it throws. Its errors give no position for many faults, so the parser finds it. */
export function tryParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
