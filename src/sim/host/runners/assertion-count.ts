export interface AssertionPlan {
  readonly count: number;
  /** An exact number, or `some` for at least one. */
  readonly expected: number | 'some' | undefined;
  /** More assertions may follow the run, as when the plan was made outside it. */
  readonly isOpen: boolean;
}

/** Holds each run to the test's plan. Where the plan reaches beyond the run, all runs must at least agree. */
export class AssertionCount {
  #usual: number | undefined;

  check({ count, expected, isOpen }: AssertionPlan): Error | undefined {
    if (expected === undefined) return undefined;
    const [made, wanted] = expected === 'some' ? [Math.min(1, count), 1] : [count, expected];
    if (isOpen && made <= wanted) this.#usual ??= made;
    if (made === (this.#usual ?? wanted)) return undefined;
    const others = this.#usual === undefined ? '' : `, where the first run made ${this.#usual}`;
    const plan = expected === 'some' ? 'at least one assertion' : `${expected} assertion${expected === 1 ? '' : 's'}`;
    return new Error(`The test plans ${plan}, and this run made ${count}${others}.`);
  }
}
