import type { Finding } from '../../model/finding.ts';
import { packageOf } from '../../model/format.ts';
import { scopeOf } from '../../model/scope.ts';
import { FOLLOW_FOR, LONGEST_SPELL_MS } from '../account/messages.ts';
import { now } from '../clock.ts';
import { SLOT } from '../shared-state.ts';
import type { Service } from './service.ts';

const SHORTEST_SPELL_MS = 60_000;
const LEFT_ALONE_MS = 30 * 60_000;
const START_WITHIN_MS = 1000;
const MAX_CAUSES = 500;

const hasOwnLine = ({ culprit, caller }: Finding) => caller !== null || (culprit !== null && !packageOf(culprit.file));

/**
 * Has a thread follow its callbacks after a stall that lacks its route or the application's line, so that a repeat has
 * them. Following costs throughput, so it is not kept on for a stall that it turns out to add nothing to.
 */
export function followAfterStall(): Service {
  const leftAloneUntil = new Map<string, number>();
  const spells = new WeakMap<object, { from: number; until: number; stalledAt: number }>();
  return {
    onFinding(finding, thread) {
      if (finding.ongoing || finding.kind === 'pool' || scopeOf(finding) !== 'runtime') return;
      const at = now();
      const place = finding.caller ?? finding.culprit;
      const cause = `${place?.file}:${place?.function}`;
      if (at < (leftAloneUntil.get(cause) ?? 0)) return;
      const spell = spells.get(thread);
      const beganAt = at - (Date.now() - Date.parse(finding.time));
      const followedSince = thread.state.get(SLOT.followedSince);
      const isOn = spell !== undefined && at < spell.until;
      if (!isOn && finding.route && hasOwnLine(finding)) return;
      // A busy server follows only part of the time, and may just have missed this one.
      const wasFollowed = isOn && followedSince > 0 && followedSince < Math.min(beganAt, spell.from + START_WITHIN_MS);
      if (wasFollowed && !finding.route && !finding.caller) {
        if (leftAloneUntil.size >= MAX_CAUSES) leftAloneUntil.clear();
        return void leftAloneUntil.set(cause, at + LEFT_ALONE_MS);
      }
      // A stall that comes back just too late for one spell gets a longer one.
      const gapMs = spell ? at - spell.stalledAt : 0;
      const ms =
        gapMs > LONGEST_SPELL_MS
          ? SHORTEST_SPELL_MS
          : Math.min(LONGEST_SPELL_MS, Math.max(SHORTEST_SPELL_MS, gapMs * 2));
      spells.set(thread, { from: isOn ? spell.from : at, until: Math.max(spell?.until ?? 0, at + ms), stalledAt: at });
      thread.port.send(FOLLOW_FOR, ms);
    },
  };
}
