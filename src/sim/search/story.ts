// Tells in words how a run departed from the ordinary schedule.
import type { Operation } from '../loop/operation.ts';
import type { Alternative } from '../loop/scheduler.ts';
import { at } from '../run/site.ts';
import type { Deed, Ran, Recorder } from './recorder.ts';

const MAX_SENTENCES = 10;

const named = ({ label, site }: Alternative): string => `${/^(an?|the) /.test(label) ? '' : 'the '}${label}${at(site)}`;

const VERBS: Partial<Record<Operation['kind'], string>> = { pool: 'finished', kernel: 'arrived', timer: 'fired' };
const happened = (operation: Alternative): string =>
  `${named(operation)} ${VERBS[(operation as Operation).kind] ?? 'ran'}`;

function overtaking({ usual, instead, next }: Deed): string {
  const first = instead.id > 0 ? instead : next;
  if (usual.id === 0) return `${first ? happened(first) : 'I/O arrived'} sooner than it usually does`;
  if (!first || first === usual) return `${happened(usual)} in a later turn of the loop than it usually does`;
  const isIo = first === instead;
  if (named(first) === named(usual)) return `${happened(first)} before another from the same line, which started first`;
  return isIo && first.id > usual.id
    ? `${happened(first)} before ${named(usual)}, which started first`
    : `${happened(first)} while ${named(usual)} was still under way`;
}

function sentence(deed: Deed): string {
  const { choice, instead, next, during, site } = deed;
  switch (choice.kind) {
    case 'io':
      return overtaking(deed);
    case 'effect': {
      const { subject } = choice;
      if (!subject) return `${named(instead)} had already taken effect when the synchronous call${at(site)} ran`;
      return `${named(instead)} took effect before ${named(subject)}, though it had yet to call back`;
    }
    case 'clock':
      return `${instead.label}${next ? `, just before ${happened(next)}` : ''}`;
    case 'duration':
      return `${next ? named(next) : 'I/O'} took ${instead.label}`;
    case 'chunk':
      return `${during ? `as ${happened(during)}, ` : ''}${instead.label}`;
  }
}

export function tellDepartures({ deeds }: Recorder): string {
  const lines = deeds.slice(0, MAX_SENTENCES).map((deed) => `  - ${sentence(deed)}`);
  if (deeds.length > MAX_SENTENCES) lines.push(`  - and ${deeds.length - MAX_SENTENCES} more departures`);
  return lines.join('\n');
}

function tellCallback({ operation: { kind, label, site }, timeMs }: Ran): string {
  const time = `${Math.floor(timeMs)} ms`.padStart(10);
  return `${time}  ${kind === 'script' ? 'the start of the test' : label + at(site)}`;
}

export const tellCallbacks = (recent: Ran[]): string => recent.map(tellCallback).join('\n');
