// Tells in words how a run deviated from the ordinary schedule.
import { at } from '../host/site.ts';
import type { Operation } from '../loop/operation.ts';
import type { Alternative } from '../loop/scheduler.ts';
import type { Ran, RecordedDeviation, ScheduleRecorder } from './schedule-recorder.ts';
import { tellTiming } from './timing-story.ts';

const MAX_SENTENCES = 10;

const named = ({ label, site }: Alternative): string => `${/^(an?|the) /.test(label) ? '' : 'the '}${label}${at(site)}`;

const VERBS: Partial<Record<Operation['kind'], string>> = { pool: 'finished', kernel: 'arrived', timer: 'fired' };
const happened = (operation: Alternative): string =>
  `${named(operation)} ${VERBS[(operation as Operation).kind] ?? 'ran'}`;

function overtaking({ usual, instead, next }: RecordedDeviation): string {
  const first = instead.id > 0 ? instead : next;
  if (usual.id === 0) return `${first ? happened(first) : 'I/O arrived'} sooner than it usually does`;
  if (!first || first === usual) return `${happened(usual)} in a later turn of the loop than it usually does`;
  const isIo = first === instead;
  if (named(first) === named(usual)) return `${happened(first)} before another from the same line, which started first`;
  return isIo && first.id > usual.id
    ? `${happened(first)} before ${named(usual)}, which started first`
    : `${happened(first)} while ${named(usual)} was still under way`;
}

function sentence(deviation: RecordedDeviation): string {
  const { choice, instead, during, site } = deviation;
  switch (choice.kind) {
    case 'io':
      return overtaking(deviation);
    case 'effect': {
      const { subject } = choice;
      if (!subject) return `${named(instead)} had already taken effect when the synchronous call${at(site)} ran`;
      return `${named(instead)} took effect before ${named(subject)}, though it had yet to call back`;
    }
    case 'clock':
    case 'duration':
      return tellTiming(deviation, named);
    case 'chunk':
      return `${during ? `as ${happened(during)}, ` : ''}${instead.label}`;
  }
}

export function tellDeviations({ deviations }: ScheduleRecorder): string {
  const lines = deviations.slice(0, MAX_SENTENCES).map((deviation) => `  - ${sentence(deviation)}`);
  if (deviations.length > MAX_SENTENCES) lines.push(`  - and ${deviations.length - MAX_SENTENCES} more deviations`);
  return lines.join('\n');
}

function tellCallback({ operation: { kind, label, site }, timeMs }: Ran): string {
  const time = `${Math.floor(timeMs)} ms`.padStart(10);
  return `${time}  ${kind === 'script' ? 'the start of the test' : label + at(site)}`;
}

export const tellCallbacks = (recent: Ran[]): string => recent.map(tellCallback).join('\n');
