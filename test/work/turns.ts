import { onTestFinished } from 'vitest';

export function spin(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

/** Counts the turns of the loop until the running test ends. */
export function countTurns() {
  const turns = { count: 0 };
  let immediate = setImmediate(function count() {
    turns.count++;
    immediate = setImmediate(count);
  });
  onTestFinished(() => clearImmediate(immediate));
  return turns;
}
