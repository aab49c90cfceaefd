import { GARBAGE_COLLECTION, NODE, OWN_CODE, type StallPart } from '../../model/finding.ts';
import { byWeight, isWritten, type Located, shareOf } from './samples.ts';

const MAX_PARTS = 8;

export const packagesIn = (samples: readonly Located[]): Set<string | null> =>
  new Set(samples.flatMap(({ sources }) => sources.map((source) => source.package)));

/** A package's helpers count as the package where they ran together, as `pg-protocol` does with `pg`. */
export function familyOf(name: string, present: ReadonlySet<string | null>): string {
  const head = /^(?!@)[^-.]+/.exec(name)?.[0] ?? name;
  return present.has(head) ? head : name;
}

/** Divides a stall's time among packages, the application, Node and the collector. A call into Node is its caller's. */
export function stallParts(samples: readonly Located[], ms: number): StallPart[] {
  const present = packagesIn(samples);
  const nameOf = ({ state, sources }: Located) => {
    const owner = sources.findLast(isWritten);
    if (state === 'gc') return GARBAGE_COLLECTION;
    if (!owner) return NODE;
    return owner.package ? familyOf(owner.package, present) : OWN_CODE;
  };
  return byWeight(samples, nameOf)
    .slice(0, MAX_PARTS)
    .map((group) => ({ name: nameOf(group[0] as Located), ms: Math.round(shareOf(group, samples) * ms) }))
    .filter((part) => part.ms > 0);
}
