// What the Order page is given.
import type { Excerpt } from '../../model/finding.ts';
import type { Explanation } from '../../model/trace.ts';

/** What a failing `explore` adds: its orders are a failing run and a passing one, not different outputs. */
export type Race = {
  title: string;
  story: string;
  replay: string;
  /** The whole command that replays it, where that is known. */
  command?: string;
};

export type OrderData = {
  explanation: Explanation;
  /** What paths are shown relative to. */
  cwd: string;
  /** In file and line order. */
  excerpts: Excerpt[];
  race?: Race;
};
