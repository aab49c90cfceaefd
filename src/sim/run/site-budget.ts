// A deadlock's message names the awaits that are stuck, which takes a stack for each promise. A search gets those by
// running the schedule again. `simulate` must not, so it takes them as it goes, but only so many: a stack costs as
// much as ten virtual timers.

const STACKS_PER_TEST = 1000;
/** With no test runner, the whole process shares these. */
const STACKS_WITHOUT_RUNNER = 200;

let budget = { testName: undefined as string | undefined, left: STACKS_WITHOUT_RUNNER };

export interface SiteBudget {
  left: number;
}

export function siteBudgetOf(testName: string | undefined): SiteBudget {
  if (testName !== budget.testName)
    budget = { testName, left: testName === undefined ? STACKS_WITHOUT_RUNNER : STACKS_PER_TEST };
  return budget;
}
