import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Bounds } from '../../../src/sim/loop/bounds.ts';
import { BinaryHeap } from '../../../src/sim/loop/heap.ts';

const SPAN = 4;
const settings = { seed: 1, numRuns: 300 };

test('bounds agree with trying every value', () => {
  const slot = fc.integer({ min: 0, max: 3 });
  const facts = fc.array(fc.tuple(slot, slot, fc.integer({ min: -SPAN, max: SPAN })), { maxLength: 8 });
  const range = Array.from({ length: SPAN + 1 }, (_, value) => value);
  fc.assert(
    fc.property(facts, (list) => {
      const bounds = new Bounds(4);
      for (const added of [bounds.add(), bounds.add(), bounds.add(), bounds.add()]) {
        bounds.limit(added, 0, SPAN);
        bounds.limit(0, added, 0);
      }
      let possible = range.flatMap((a) => range.flatMap((b) => range.map((c) => [0, a, b, c])));
      for (const [a, b, most] of list) {
        const kept = possible.filter((values) => values[a] - values[b] <= most);
        expect(bounds.allows(a, b, most)).toBe(kept.length > 0);
        bounds.limit(a, b, most);
        if (kept.length > 0) possible = kept;
      }
      for (const a of bounds.slots) {
        for (const b of bounds.slots) {
          expect(bounds.most(a, b) + 0).toBe(Math.max(...possible.map((values) => values[a] - values[b])));
        }
      }
    }),
    settings,
  );
});

test('the heap gives its members in order after any removals', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(50), fc.boolean())), (list) => {
      const heap = new BinaryHeap((a, b) => a.value < b.value);
      const members = list.map(([value, isRemoved]) => ({ value, isRemoved, position: -1 }));
      for (const member of members) heap.add(member);
      for (const member of members) if (member.isRemoved) heap.remove(member);
      const taken = [];
      for (let first; (first = heap.members[0]); heap.remove(first)) taken.push(first.value);
      const kept = members.filter(({ isRemoved }) => !isRemoved).map(({ value }) => value);
      expect(taken).toEqual(kept.sort((a, b) => a - b));
    }),
    settings,
  );
});
