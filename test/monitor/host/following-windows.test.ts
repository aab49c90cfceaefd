import { expect, test } from 'vitest';
import { FollowingWindows } from '../../../src/monitor/host/following-windows.ts';

const BEAT_MS = 10;
const SPELL_MS = 120_000;

/** Each kind of request comes every `everyMs` and lasts `ms`. Gives the share of the time, and of each kind, followed. */
function follow(kinds) {
  const windows = new FollowingWindows(0);
  const followed = kinds.map(() => 0);
  let [at, openMs] = [0, 0];
  for (; at < SPELL_MS; at += BEAT_MS) {
    let isOpen = windows.isOpenAt(at);
    for (const [kind, { everyMs, ms, hasStalled = false }] of kinds.entries()) {
      if ((at + kind * 70) % everyMs !== 0) continue;
      const startedAt = at;
      const request = {
        kind,
        startedAt,
        get isOver() {
          return at >= startedAt + ms;
        },
      };
      isOpen = windows.admits(request, hasStalled) || isOpen;
      if (isOpen) followed[kind] += everyMs / SPELL_MS;
    }
    if (isOpen) openMs += BEAT_MS;
  }
  return { time: openMs / SPELL_MS, followed };
}

const common = { everyMs: 10, ms: 10 };

test('a common kind of request is followed a tenth of the time', () => {
  expect(follow([common]).time).toBeCloseTo(0.1, 1);
});

test('a rare kind is always followed, however many others compete', () => {
  const others = Array.from({ length: 50 }, () => ({ everyMs: 1000, ms: 100 }));
  const { time, followed } = follow([{ everyMs: 10_000, ms: 200 }, common, ...others]);
  expect(followed[0]).toBeCloseTo(1);
  expect(time).toBeLessThan(0.16);
});

test('a kind that has stalled is always followed, and leaves the rest their turn', () => {
  const { followed } = follow([{ everyMs: 500, ms: 200, hasStalled: true }, common]);
  expect(followed[0]).toBeCloseTo(1);
  expect(followed[1]).toBeGreaterThan(0.44);
});

test('an answer that never ends does not keep the window open', () => {
  expect(follow([{ everyMs: SPELL_MS, ms: Infinity }, common]).time).toBeLessThan(0.15);
});
