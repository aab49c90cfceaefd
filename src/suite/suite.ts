// What is known about a suite: its runners, its tests, and how each has fared so far.
import type { Launch, Need, StampedEvent, TestIdentity, VirtualResult } from './events.ts';

export interface SuiteTest extends TestIdentity {
  readonly launchId: string;
  /** The runner's verdict in the first pass. */
  first?: { readonly state: 'passed' | 'failed' | 'skipped'; readonly message?: string };
  /** It failed in a first pass on virtual time, and passed on the real loop in a new process. */
  isCleared?: boolean;
  virtual?: VirtualResult;
  /** On the virtual loop, in all rounds. */
  runs: number;
  /** It could run only once in each process. */
  isSampled?: boolean;
  /** What it used of the outside, while on the real loop. */
  readonly used: Need[];
}

export class Suite {
  readonly launches = new Map<string, Launch>();
  readonly #tests = new Map<string, SuiteTest>();
  /** By file. */
  readonly #used = new Map<string | undefined, Need[]>();
  readonly #setUpFailures = new Map<string | undefined, string>();
  /** When each thread of each launch had tests. */
  readonly #spans = new Map<string, Map<string, [fromMs: number, toMs: number]>>();

  /** In the order in which their runners found them. */
  get tests(): SuiteTest[] {
    return [...this.#tests.values()].filter(({ first }) => first?.state !== 'skipped');
  }

  /** Those that run by themselves, and not within another. */
  get units(): SuiteTest[] {
    return this.tests.filter(({ within }) => within === undefined);
  }

  /** A file did not load, or one of its hooks failed, in the first pass. */
  get hasSetUpFailure(): boolean {
    return this.#setUpFailures.size > 0;
  }

  find(launchId: string, id: string | undefined): SuiteTest | undefined {
    return this.#tests.get(`${launchId} ${id}`);
  }

  /** The tests that run before one of these in its file, and may set up what it uses. */
  before(tests: ReadonlySet<SuiteTest>): SuiteTest[] {
    const files = new Set<string>();
    const isEarlier = (test: SuiteTest) => {
      if (tests.has(test)) files.add(test.launchId + test.file);
      return !tests.has(test) && files.has(test.launchId + test.file);
    };
    return this.units.reverse().filter(isEarlier).reverse();
  }

  /** Of these files, with the tests that skipped themselves. */
  idsByFile(launchId: string, files: ReadonlySet<string>): Record<string, string[]> {
    const ids: Record<string, string[]> = {};
    for (const test of this.#tests.values())
      if (test.launchId === launchId && files.has(test.file) && !test.within) (ids[test.file] ??= []).push(test.id);
    return ids;
  }

  usedBy({ file }: SuiteTest): Need[] {
    return this.#used.get(file) ?? [];
  }

  setUpFailureOf({ file }: SuiteTest): string | undefined {
    return this.#setUpFailures.get(file) ?? this.#setUpFailures.get(undefined);
  }

  /** How many of a launch's threads ran tests at the same time. */
  workersOf(launchId: string): number {
    const spans = [...(this.#spans.get(launchId)?.values() ?? [])];
    return spans.reduce((most, [at]) => Math.max(most, spans.filter(([from, to]) => from <= at && at < to).length), 1);
  }

  /** Takes in an event of the first pass. */
  record(event: StampedEvent): void {
    const { launchId, source, atMs } = event;
    const test = 'id' in event ? this.find(launchId, event.id) : undefined;
    if (event.type === 'launch') this.launches.set(launchId, event.launch);
    if (event.type === 'found')
      this.#tests.set(`${launchId} ${event.test.id}`, { ...event.test, launchId, runs: 0, used: [] });
    if (event.type === 'ended' && test) test.first = { state: event.state, message: event.message };
    if (event.type === 'explored' && test) Object.assign(test, { virtual: event.result, runs: event.result.runs });
    if (event.type === 'trouble') this.#setUpFailures.set(event.file, event.message);
    if (event.type === 'used') this.#noteUse(event.need, event.file, test);
    if (event.type !== 'found' && event.type !== 'ended') return;
    const spans = this.#spans.get(launchId) ?? new Map<string, [number, number]>();
    this.#spans.set(launchId, spans.set(source, [spans.get(source)?.[0] ?? atMs, atMs]));
  }

  #noteUse(need: Need, file: string | undefined, test: SuiteTest | undefined): void {
    const known = this.#used.get(file) ?? [];
    test?.used.push(need);
    if (!known.some(({ permission, target }) => permission === need.permission && target === need.target))
      this.#used.set(file, [...known, need]);
  }
}
