/** What a run met that no schedule fixes. A search is complete only if none of its runs met any of it. */
export interface Coverage {
  /** The first source of random values that it drew from, such as `Math.random()`. */
  randomness?: string;
  /** The first real thing that took part, such as `a worker thread`. With one, the same schedule may give another run. */
  outside?: string;
  /** The first limit of the model that it hit, as a clause. */
  bound?: string;
}

export function addCoverage(total: Coverage, { randomness, outside, bound }: Coverage): void {
  total.randomness ??= randomness;
  total.outside ??= outside;
  total.bound ??= bound;
}

/** Why trying every schedule may still have missed a result, as a clause. Undefined if it cannot have. */
export function gapIn({ randomness, outside, bound }: Coverage): string | undefined {
  if (bound) return bound;
  if (outside) return `${outside} took part, which no schedule controls`;
  return randomness && `it drew from ${randomness}, and other values may give other results`;
}
