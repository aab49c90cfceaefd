import type { IoKind } from '../../model/trace.ts';
import type { Allow } from '../host/policy.ts';

export type MaxLatencies = Readonly<Record<IoKind, number>>;

/** What a simulation may use of the real world. Virtual time waits for it, and replay becomes best-effort. */
export interface Allowed extends Allow {
  /** Real asynchronous work that the simulation does not know, as of a native add-on: all, or a list of types. */
  readonly escapes?: boolean | readonly string[];
}

/** A body with all that it needs for a run. */
export interface Test {
  /** The global object that the test sees, which under Jest is not Node's. */
  readonly realm: typeof globalThis;
  readonly body: (context: unknown) => unknown;
  readonly beforeEach: readonly (() => unknown)[];
  readonly afterEach: readonly ((context: unknown) => unknown)[];
  readonly allow: Allowed | undefined;
  /** What `Date.now()` gives as each run begins. By default, the real time. */
  readonly epochMs?: number;
  /** For a caller that drives the test runner itself. The runner is then neither looked for nor touched. */
  readonly driven?: { readonly name: string };
}

/** How late things may be in the schedules that are tried. "Complete" holds only within these. */
export interface TimeBounds {
  readonly maxLatencies: MaxLatencies;
  readonly maxStallMs: number;
}

export const DEFAULT_MAX_CALLBACKS = 5_000_000;
