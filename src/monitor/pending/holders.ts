import type { Place } from '../../model/finding.ts';
import { formatMs } from '../../model/format.ts';
import { HOLDER_KINDS, type Holder, type HolderKind } from '../../model/pending.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { CallSite } from '../messages.ts';

/** A holder as its thread knows it, before source maps. `openedAt` is innermost first. */
export type RawHolder = {
  kind: HolderKind;
  detail: string | null;
  count: number;
  openedAt: CallSite[];
  callback: CallSite | null;
};

export const sitesOf = (holders: RawHolder[]): CallSite[] =>
  holders.flatMap(({ openedAt, callback }) => (callback ? [callback, ...openedAt] : openedAt));

export function placeOf({ frame, line, column }: CallSite, scripts: Scripts): Place {
  const original = scripts.original(frame.url, line, column);
  return { file: original.file, line: original.line, function: scripts.sourceOf(frame).name };
}

export const inApplication = (stack: CallSite[], scripts: Scripts): CallSite[] =>
  stack.filter(({ frame }) => scripts.sourceOf(frame).ownership === 'application');

export function toHolders(holders: RawHolder[], scripts: Scripts): Holder[] {
  return holders
    .toSorted((a, b) => HOLDER_KINDS.indexOf(a.kind) - HOLDER_KINDS.indexOf(b.kind))
    .map(({ kind, detail, count, openedAt, callback }) => {
      const [site] = inApplication(openedAt, scripts);
      const isTimer = kind === 'interval' || kind === 'timeout';
      return {
        kind,
        detail: isTimer && detail ? formatMs(Number(detail)) : detail,
        count,
        openedAt: site ? placeOf(site, scripts) : null,
        callback: callback && !/^(?:node|data):/.test(callback.frame.url) ? placeOf(callback, scripts) : null,
      };
    });
}
