import { now } from '../clock.ts';
import type { Interval } from '../messages.ts';
import { SLOT } from '../shared-state.ts';
import type { Probe, ProbeType } from './probe.ts';

const MAX_BETWEEN_BEATS = 1000;

/** Notes the work that the application marks with `expectStall`. */
export const expectedStallsProbe: ProbeType<Probe & { expect<T>(work: () => T): T }> = {
  name: 'expected-stalls',
  start({ state }) {
    let expected: Interval[] = [];
    const deepen = (by: number) => (state.slots[SLOT.expectedDepth] = state.get(SLOT.expectedDepth) + by);
    return {
      expect(work) {
        const from = now();
        deepen(1);
        try {
          return work();
        } finally {
          if (deepen(-1) === 0 && expected.length < MAX_BETWEEN_BEATS) expected.push({ from, to: now() });
        }
      },
      onStall(stall) {
        stall.expected = expected;
      },
      onBeat() {
        if (expected.length > 0) expected = [];
      },
    };
  },
};
