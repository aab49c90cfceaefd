const WORK_MS = 150;

/** Stands for whatever a heavy record needs, such as scoring or redacting. Put the real work here. */
export function analyze(_record) {
  const end = performance.now() + WORK_MS;
  let score = 0;
  while (performance.now() < end) for (let step = 1; step < 10_000; step++) score += Math.sqrt(step);
  return score;
}
