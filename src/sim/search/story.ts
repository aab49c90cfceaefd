// Tells in words how a run deviated from the ordinary schedule, and what that changed.
import { at } from '../host/site.ts';
import type { Operation } from '../loop/operation.ts';
import type { Alternative } from '../loop/scheduler.ts';
import { type IdentifiedRun, swapOf, tellParting, tellSwap } from './comparison.ts';
import { Identities, type Keys } from './identity.ts';
import type { Ran, RecordedDeviation, ScheduleRecorder } from './schedule-recorder.ts';
import { tellTiming } from './timing-story.ts';

const MAX_SENTENCES = 10;
const VERBS: Partial<Record<Operation['kind'], string>> = { pool: 'finished', kernel: 'arrived', timer: 'fired' };

type Namer = (operation: Alternative) => string;

function identified({ steps, deviations }: ScheduleRecorder, keys?: Keys): IdentifiedRun {
  // One that was held back to the end never ran.
  const operations = [...steps.map(({ operation }) => operation), ...deviations.map(({ usual }) => usual)];
  return { steps, identities: new Identities(operations, keys) };
}

function happened(operation: Alternative, named: Namer): string {
  const isRequest = operation.code.startsWith('request on');
  return `${named(operation)} ${isRequest ? 'reached its server' : (VERBS[(operation as Operation).kind] ?? 'ran')}`;
}

function overtaking({ usual, instead, next }: RecordedDeviation, named: Namer): string {
  const first = instead.id > 0 ? instead : next;
  if (usual.id === 0) return `${first ? happened(first, named) : 'I/O arrived'} sooner than it usually does`;
  if (!first || first === usual) return `${happened(usual, named)} in a later turn of the loop than it usually does`;
  const what = happened(first, named);
  if (named(first) === named(usual)) return `${what} before another like it, which started first`;
  return first === instead && first.id > usual.id
    ? `${what} before ${named(usual)}, which started first`
    : `${what} while ${named(usual)} was still under way`;
}

function sentence(deviation: RecordedDeviation, named: Namer): string {
  const { choice, instead, during, site } = deviation;
  switch (choice.kind) {
    case 'io':
      return overtaking(deviation, named);
    case 'effect': {
      const { subject } = choice;
      if (!subject) return `${named(instead)} had already taken effect when the synchronous call${at(site)} ran`;
      return `${named(instead)} took effect before ${named(subject)}, though it had yet to call back`;
    }
    case 'clock':
    case 'duration':
      return tellTiming(deviation, named);
    case 'chunk':
      return `${during ? `as ${happened(during, named)}, ` : ''}${instead.label}`;
  }
}

export function tellDeviations(recorder: ScheduleRecorder): string {
  const { deviations } = recorder;
  const { name } = identified(recorder).identities;
  const lines = deviations.slice(0, MAX_SENTENCES).map((deviation) => `  - ${sentence(deviation, name)}`);
  if (deviations.length > MAX_SENTENCES) lines.push(`  - and ${deviations.length - MAX_SENTENCES} more deviations`);
  return lines.join('\n');
}

/** Puts the two things that changed places ahead of `story`, and where the runs part behind it. */
export function withComparison(story: string, failed: ScheduleRecorder, passed: ScheduleRecorder): string {
  const keys: Keys = new Map();
  const [failing, passing] = [identified(failed, keys), identified(passed, keys)];
  const swap = swapOf(failing, passing);
  return [swap && tellSwap(swap, failing.identities), story, tellParting(failing, passing)].filter(Boolean).join('\n');
}

export function tellCallbacks(recent: Ran[], recorder?: ScheduleRecorder): string {
  const { name } = recorder ? identified(recorder).identities : new Identities([]);
  const tell = ({ operation, timeMs }: Ran) => {
    const text = operation.kind === 'script' ? 'the start of the test' : name(operation).replace(/^the /, '');
    return `${`${Math.floor(timeMs)} ms`.padStart(10)}  ${text}`;
  };
  return recent.map(tell).join('\n');
}
