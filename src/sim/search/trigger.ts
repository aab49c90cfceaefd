// Says how little it takes to bring a race about.
import type { Operation } from '../loop/operation.ts';
import type { RaceEvidence } from './race-error.ts';

export interface Trigger {
  /** As in "fails if one read is 3 ms late". */
  readonly text: string;
  /** Orders races, the likeliest first. It is about the milliseconds of lateness that it takes. */
  readonly rank: number;
}

/** For a lateness that could not be measured, and for a failure that lateness does not cause. */
const UNMEASURED_MS = 25;
const SOONER_MS = 1e6;

/** `fs.readFile (read)` and `data on a client socket` are both a read. */
function nounOf({ code }: Operation): string {
  if (/\bdata on\b|\(read\)|^fs\.read$/.test(code)) return 'read';
  return /^request on\b/.test(code) ? 'request' : (/^[\w.]+(?= \(|$)/.exec(code)?.[0] ?? 'I/O event');
}

export function triggerOf({ failing, needs, chance, runs }: RaceEvidence): Trigger {
  const { deviations } = failing.recorder;
  const late = deviations.flatMap(({ choice, usual, next }) => {
    if (choice.kind === 'io' && usual.id > 0) return [usual as Operation];
    return choice.kind === 'duration' && !choice.subject && next ? [next] : [];
  });
  const count = new Set(late).size;
  const subject = count === 1 ? `one ${nounOf(late[0]!)} is` : count > 1 ? `${count} steps of I/O are` : 'I/O is';
  // Among races that take the same lateness, fewer coincidences and a quicker find come first.
  const ranked = (ms: number, text: string) => ({ text, rank: ms + 1 - 1 / (1 + deviations.length + runs / 1000) });
  if (chance) return ranked(UNMEASURED_MS, `fails for some values of ${chance}`);
  if (deviations.length === 0) return ranked(SOONER_MS, 'fails if nothing at all is late');
  if (!needs && count === 0) return ranked(UNMEASURED_MS * 2, 'fails if its timers are not on time');
  if (!needs) return ranked(UNMEASURED_MS, `fails if ${subject} late`);
  const { stallMs, latencyMs } = needs;
  const parts = [
    ...(latencyMs > 0 ? [`if ${subject} ${latencyMs} ms late`] : []),
    ...(stallMs > 0 ? [`after a stall of ${stallMs} ms`] : []),
  ];
  return ranked(stallMs + latencyMs, `fails ${parts.join(', ') || 'in another order, with under 1 ms of delay'}`);
}
