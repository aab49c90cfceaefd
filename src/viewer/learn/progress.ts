// What the reader has done, kept in the browser so that it survives a reload.
import { useState } from 'preact/hooks';
import type { Guess } from '../order/state.ts';

/** For one lesson, or for the playground or a followed file. */
export type Saved = {
  /** The reader's edit, and the text that it is an edit of. */
  source?: string;
  original?: string;
  name?: string;
  guess?: Guess;
  suspect?: number;
  /** The reader has checked a prediction or gone past it, so the answer and the goal may be shown. */
  hasPredicted?: boolean;
  isDone?: boolean;
};

const PREFIX = 'loopscope.learn/';
/** Also what is left where a browser refuses to store anything. */
const inThisTab = new Map<string, Saved>();

export function load(id: string): Saved {
  try {
    return inThisTab.get(id) ?? (JSON.parse(localStorage.getItem(PREFIX + id) ?? '{}') as Saved | null) ?? {};
  } catch {
    return {};
  }
}

/** False if the browser did not store it. */
export function store(id: string, saved: Saved): boolean {
  inThisTab.set(id, saved);
  try {
    localStorage.setItem(PREFIX + id, JSON.stringify(saved));
    return true;
  } catch {
    return false;
  }
}

export function useSaved(id: string): [saved: Saved, save: (change: Saved) => void, isStored: boolean] {
  const [[saved, isStored], set] = useState<[Saved, boolean]>(() => [load(id), true]);
  function save(change: Saved) {
    const next = { ...load(id), ...change };
    set([next, store(id, next)]);
  }
  return [saved, save, isStored];
}
