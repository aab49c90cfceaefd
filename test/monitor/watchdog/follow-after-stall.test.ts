import { expect, test, vi } from 'vitest';
import { followAfterStall } from '../../../src/monitor/watchdog/follow-after-stall.ts';

const clock = vi.hoisted(() => ({ ms: 0 }));
vi.mock('../../../src/monitor/clock.ts', () => ({ now: () => clock.ms }));

const own = { file: '/app/orders.js', line: 3, function: 'list' };
const inPackage = { file: '/app/node_modules/pg/index.js', line: 3, function: 'parse' };

/** The spells, in seconds, that stalls at these seconds ask for. */
function spellsFor(seconds, finding, followedSince = seconds[0] * 1000) {
  const [service, spells] = [followAfterStall(), []];
  const thread = { state: { get: () => followedSince }, port: { send: (_topic, ms) => spells.push(ms / 1000) } };
  for (const second of seconds) {
    clock.ms = second * 1000;
    const stall = { kind: 'block', phase: 'poll', time: new Date().toISOString(), route: null, caller: null };
    service.onFinding({ ...stall, ...finding }, thread);
  }
  return spells;
}

test.for([
  ['a stall with no line of the application', [100], { culprit: inPackage }, [60]],
  ['one that comes back too late for a spell', [100, 250], { culprit: inPackage }, [60, 300]],
  ['one that has its route and its line', [100, 130], { culprit: own, route: 'GET /orders' }, []],
  ['one that following adds nothing to', [100, 130, 160, 400], { culprit: own }, [60]],
  ['a suspension', [100], { kind: 'paused', culprit: null }, []],
  ['start-up', [1], { startUp: true, culprit: inPackage }, []],
])('following after %s', ([, seconds, finding, spells]) => {
  expect(spellsFor(seconds, finding)).toEqual(spells);
});

test('a stall that a busy server did not follow is not given up on', () => {
  expect(spellsFor([100, 120, 140], { culprit: own }, 0)).toEqual([60, 60, 60]);
});
