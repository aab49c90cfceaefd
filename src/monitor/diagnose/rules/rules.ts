import type { Heap } from '../../../model/finding.ts';
import { formatBytes, formatMs } from '../../../model/format.ts';
import { LOGGERS } from '../built-ins.ts';
import type { Diagnosis } from '../diagnosis.ts';
import type { Facts } from '../facts.ts';
import { isNearLimit } from '../garbage-collection.ts';
import { CALL_RULES } from './calls.ts';
import { PACKAGE_RULES } from './packages.ts';
import { QUADRATIC_RULES } from './quadratic.ts';
import { capitalized, elsewhere, isOwnLine, type Rule, ranIn, YIELD, yieldInside } from './rule.ts';
import { BUILDING_RULE, SET_UP_RULES } from './set-up.ts';

/** Code that copies arrays and objects comes close to this. Objects that survive, or a flood of small ones, pass it. */
const GC_SHARE = 0.25;
const LOGGER = new RegExp(`^(?:${[...LOGGERS].join('|')}|sonic-boom|node:console):`);
const WAITS_FOR_OUTPUT =
  /^atomic-sleep:|^node:fs:(?:writeSync|appendFileSync|fsyncSync)$|^:write(?:Buffer|String|Utf8String|Latin1String)$/;

/** Whether the collector's share is above `share` by more than chance would put it among so few samples. */
function collectsOver({ gcShare, samples }: Facts, share: number): boolean {
  return gcShare * samples >= 3 && gcShare - Math.sqrt((share * (1 - share)) / samples) >= share;
}

function heapSentence({ usedBytes, limitBytes, growthBytesPerMin }: Heap): string {
  const trend = (growthBytesPerMin ?? 0) > 0 ? `, and grows by ${formatBytes(growthBytesPerMin ?? 0)} a minute` : '';
  return `The heap holds ${formatBytes(usedBytes)} of its limit of ${formatBytes(limitBytes)}${trend}.`;
}

/** These explain a stall whatever line it is on. */
const OVERRIDING_RULES: Rule[] = [
  {
    name: 'heap-limit',
    kind: 'gc',
    activity: 'gc',
    applies: ({ heap, gcShare }) => isNearLimit(heap) && gcShare >= GC_SHARE,
    advice: ({ heap, line }) =>
      `${heapSentence(heap as Heap)} Find what keeps objects alive${line ? ', starting with what this line stores' : ', with a heap snapshot'}. If the data is all needed, raise --max-old-space-size.`,
  },
  {
    name: 'source-maps',
    applies: (facts) => ranIn(facts, /^source-map$/) && facts.activity !== 'module-loading',
    advice: () =>
      "Reading an error's stack decodes the source map on this thread. Run without --enable-source-maps or source-map-support and map stacks where logs are read, or read `stack` less often.",
  },
  {
    name: 'module-loading',
    applies: ({ activity }) => activity === 'module-loading',
    advice: () =>
      'Load modules before taking traffic. To start faster, bundle the application or turn on the compile cache (NODE_COMPILE_CACHE).',
  },
  {
    name: 'sync-log',
    activity: 'sync-io',
    applies: (facts) => ranIn(facts, LOGGER) && ranIn(facts, WAITS_FOR_OUTPUT, 0.3),
    advice: (facts) => {
      const logger = facts.called ?? 'console';
      const cause = ranIn(facts, /^atomic-sleep:/, 0.3)
        ? `${logger} sleeps until its output pipe, which is full, has been read.`
        : `${logger} waits for each write to its pipe, file or terminal.`;
      const fix = ranIn(facts, /^(?:pino|sonic-boom):/)
        ? 'use `pino.destination({ sync: false })` or a transport'
        : 'use a logger that buffers its output';
      return `${cause} Log less, speed up what reads the log, or ${fix}.`;
    },
  },
  {
    name: 'flowing-stream',
    applies: (facts) =>
      ranIn(facts, /^stream-flow$/, 0.6) &&
      ranIn(facts, /^(?:readable-stream|node:streams):/, 0.5) &&
      facts.iterations.length === 0,
    advice: () =>
      "This stream's source always has data ready, so it flows without a pause. Have the source hand over its data from setImmediate, at least every few hundred chunks.",
  },
];

/** The application keeps a queue from emptying. A package's own chain is judged by what the package does. */
const CHAIN_RULES: Rule[] = [
  {
    name: 'tick-chain',
    applies: (facts) => facts.chain === 'nextTick' && facts.called === null,
    advice: () =>
      'Ticks run until none is left, before any timer or I/O. Schedule the next step with setImmediate instead of process.nextTick.',
  },
  {
    name: 'promise-chain',
    applies: (facts) => facts.chain === 'microtask' && facts.called === null,
    advice: () => `Awaiting a settled promise never lets timers or I/O run. Put ${YIELD} in the chain.`,
  },
];

const GENERAL_RULES: Rule[] = [
  {
    name: 'garbage-collection',
    kind: 'gc',
    activity: 'gc',
    // Where the collector merely interrupts many short callbacks, or code in a package, it has to be most of the time.
    applies: (facts) =>
      /^(?:javascript|unknown)$/.test(facts.activity) &&
      (facts.line === null && facts.called === null
        ? facts.gcShare > 0.5
        : collectsOver(facts, facts.isManyCallbacks || facts.called ? 0.5 : GC_SHARE)),
    advice: ({ called }) =>
      called
        ? `The collector spends its time on the objects that ${called} builds and keeps. Give it less data in each call.`
        : 'The collector spends its time on the objects that this code makes. Make or keep fewer of them, use typed arrays or streams for bulk data, or raise --max-semi-space-size.',
  },
  {
    name: 'many-callbacks',
    activity: 'many-callbacks',
    applies: ({ isManyCallbacks, activity }) => isManyCallbacks && /^(?:javascript|unknown)$/.test(activity),
    advice: () =>
      'No one callback is slow, but the loop runs all that are ready before it moves on. Schedule them in batches, make each cheaper, or turn away excess load.',
  },
  {
    name: 'loop',
    applies: (facts) => isOwnLine(facts) && yieldInside(facts) !== null,
    advice: (facts) => `${capitalized(yieldInside(facts) ?? '')}, or move the work to ${elsewhere(facts)}.`,
  },
  {
    name: 'package-chain',
    applies: ({ chain, called }) => chain !== null && called !== null,
    advice: ({ called }) =>
      `${called} goes from one step to the next with no I/O between them, so the loop never turns. Give it less at a time, and let the loop turn between calls with ${YIELD}.`,
  },
  {
    name: 'long-call',
    applies: ({ called, line }) => called !== null || line !== null,
    advice: (facts) =>
      `${facts.called ?? 'This code'} ran for ${formatMs(facts.ms)} without a pause. To keep the loop free, it needs less input at a time, or to run in ${elsewhere(facts)}.`,
  },
];

/** The first rule that applies gives the advice, so the most particular come first. */
export const RULES: readonly Rule[] = [
  ...OVERRIDING_RULES,
  ...SET_UP_RULES,
  ...QUADRATIC_RULES,
  ...PACKAGE_RULES,
  BUILDING_RULE,
  ...CHAIN_RULES,
  ...CALL_RULES,
  ...GENERAL_RULES,
];

/** Where no rule applies there is no advice, and the finding's facts stand alone. */
export function applyRules(facts: Facts): Pick<Diagnosis, 'kind' | 'activity' | 'advice' | 'rule'> {
  const rule = RULES.find(({ applies }) => applies(facts));
  const verdict = { advice: rule?.advice(facts) ?? '', ...(rule && { rule: rule.name }) };
  if (facts.chain && rule?.name !== 'heap-limit')
    return { ...verdict, kind: 'starvation', activity: facts.chain === 'nextTick' ? 'tick-chain' : 'promise-chain' };
  return { ...verdict, kind: rule?.kind ?? 'block', activity: rule?.activity ?? facts.activity };
}
