import fc from 'fast-check';
import { expect, test } from 'vitest';
import { piecesOf } from '../../../src/monitor/account/pieces.ts';
import { Timeline } from '../../../src/monitor/account/timeline.ts';

const [OWN, OTHER] = [1, 2];
const nameOf = (id) => [null, 'GET /own', 'GET /other'][id];
const ms = fc.integer({ min: 0, max: 400 }).map((tenths) => tenths / 10);
const turn = fc.record({ idleMs: ms, otherMs: ms, ownMs: ms.map((value) => value + 0.1) });

test('the pieces of a request cover its latency exactly, and others hold the loop only while it is queued', () => {
  const timeline = new Timeline();
  timeline.setRoute(OWN, 1);
  timeline.setRoute(OTHER, 2);
  let at = 0;
  fc.assert(
    fc.property(fc.array(turn, { minLength: 1, maxLength: 12 }), (turns) => {
      at += 10;
      const steps = turns.map(({ idleMs, otherMs, ownMs }) => {
        const readyAt = (at += idleMs);
        if (otherMs > 0) timeline.add(at, (at += otherMs), OTHER, OTHER, 0, 0);
        const from = at;
        timeline.add(from, (at += ownMs), OWN, OWN, 0, 0);
        return { from, to: at, readyAt, on: 'socket', peer: null, origin: 0, askedIn: 0, contendedMs: 0 };
      });
      const path = { route: 1, root: OWN, isTraced: true, arrivedAt: steps[0].readyAt, endedAt: at, steps };
      const pieces = piecesOf(path, timeline, nameOf);
      expect(pieces.map(({ from }) => from)).toEqual([path.arrivedAt, ...pieces.slice(0, -1).map(({ to }) => to)]);
      expect(pieces.at(-1).to).toBe(at);
      const msOf = (kind) => pieces.reduce((sum, piece) => sum + (piece.kind === kind ? piece.to - piece.from : 0), 0);
      const planted = (field, from = 0) => turns.slice(from).reduce((sum, each) => sum + each[field], 0);
      expect(msOf('running')).toBeCloseTo(planted('ownMs'));
      expect(msOf('queued')).toBeCloseTo(planted('otherMs'));
      expect(msOf('waiting')).toBeCloseTo(planted('idleMs', 1));
      expect(pieces.filter(({ kind, behind }) => kind === 'queued' && behind !== 'GET /other')).toEqual([]);
    }),
    { seed: 1 },
  );
});
