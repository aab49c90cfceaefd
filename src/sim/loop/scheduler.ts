/** Something that may happen next. */
export interface Alternative {
  /** Counts up in the order in which operations began. 0 for an alternative that is no operation, such as `WAIT`. */
  readonly id: number;
  /** Names the operation by its ancestry, so it is the same in every schedule that starts it the same way. */
  readonly key: number;
  /** Shared by a line of operations, each the first that the one before it started: the nearest thing to a thread. */
  readonly chain: number;
  /** Identifies its kind in replay strings, so it never changes. Digits in it do not count. */
  readonly code: string;
  /** What a person is shown. */
  readonly label: string;
  /** Where it began, when the loop was given `captureSite`. */
  readonly site?: unknown;
}

export interface Choice {
  /**
   * - `io`: which job or kernel event poll delivers next. `WAIT`, if offered, ends this poll without any of them.
   * - `effect`: whether a running job has changed a file before something else uses it. One of the two is `WAIT`.
   * - `clock`: how much time has passed.
   * - `chunk`: where a stream's bytes are cut.
   * - `duration`: how late poll wakes, for I/O or for a timer.
   */
  readonly kind: 'io' | 'effect' | 'clock' | 'chunk' | 'duration';
  /** What the question is about: the job that uses a file, or a timer. */
  readonly subject?: Alternative;
  /** The timer that `subject` is compared with. */
  readonly rival?: Alternative;
  /** Two or more, the ordinary one first. */
  readonly alternatives: readonly Alternative[];
  /** What is being decided, in words, where the labels alone do not say. */
  readonly question?: string;
}

/** Every choice that Node leaves to chance goes through here. It returns the index of an alternative. */
export interface Scheduler {
  choose(choice: Choice): number;
}

/** One choice that does not go the ordinary way. */
export interface Deviation {
  /** Which choice, in the naming of its schedule. */
  readonly point: number;
  /** The index of the answer. Where the point is an operation, how often that is passed over. */
  readonly count: number;
}

/** A run as plain data: every choice that is not listed goes the ordinary way. */
export interface Schedule {
  /**
   * How points are named. `position` counts the choices of the run from 0, and is exact. The other two survive most
   * changes to the schedule before them: `key` follows the line of callbacks that led to the choice, and `name` counts
   * the choices with the same code.
   */
  readonly by: 'position' | 'key' | 'name';
  readonly deviations: readonly Deviation[];
}

export const answer = (code: string, key: number): Alternative => ({ id: 0, key, chain: 0, code, label: code });

export const WAIT = answer('not yet', 0);

export const NO_OR_YES = [answer('no', 5), answer('yes', 6)];

const MAX_LISTED_MS = 1000;
const durationLists = new Map<number, Alternative[]>();

/** Picks one of a few durations from 0 to `mostMs`. Replay strings hold the index, so the list must never change. */
export function chooseDuration(scheduler: Scheduler, mostMs: number, subject?: Alternative): number {
  if (mostMs < 1) return 0;
  let alternatives = durationLists.get(mostMs);
  if (!alternatives) {
    alternatives = (mostMs < 8 ? [0, mostMs] : [0, 1, mostMs >> 2, mostMs]).map((ms) => answer(`${ms} ms`, ms));
    if (mostMs <= MAX_LISTED_MS) durationLists.set(mostMs, alternatives);
  }
  return alternatives[scheduler.choose({ kind: 'duration', alternatives, subject })]!.key;
}

export function mix(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 15) ^ Math.imul(value + 1, 0x9e3779b1), 0x85ebca6b);
  // Thirty bits stay a small integer in V8.
  return (mixed ^ (mixed >>> 13)) & 0x3fffffff;
}
