// Calls into Node and V8: one that runs long, or many that are cheap.
import type { Activity } from '../../../model/finding.ts';
import type { Facts } from '../facts.ts';
import { mayBacktrack } from './pattern-risk.ts';
import { capitalized, elsewhere, isOwnLine, type Rule, yieldInside } from './rule.ts';

/** One long call is seen to return once at most, when a sample falls just beside it. */
const MANY_RETURNS = 3;

const asyncForm = ({ native }: Facts) =>
  native?.endsWith('Sync') ? `the asynchronous ${native.slice(0, -'Sync'.length)}` : null;
const isRisky = ({ pattern }: Facts) => pattern !== null && mayBacktrack(pattern);
const isOwn = (activity: Activity) => (facts: Facts) => facts.activity === activity && isOwnLine(facts);
const isCall = (facts: Facts) => facts.line !== null && (facts.called !== null || facts.activity !== 'javascript');
const nameOf = ({ called, line, native }: Facts) => (called ? (line?.call ?? called) : (native ?? 'it'));

export const CALL_RULES: Rule[] = [
  {
    name: 'backtracking',
    applies: (facts) => isOwn('regexp')(facts) && isRisky(facts) && facts.returns < MANY_RETURNS,
    advice: () =>
      'Remove nested or overlapping quantifiers from the pattern, such as (a+)*, and limit the length of its input.',
  },
  {
    name: 'sync-call',
    applies: (facts) =>
      isOwnLine(facts) && /^(?:sync-|child-process)/.test(facts.activity) && asyncForm(facts) !== null,
    advice: (facts) => {
      const more: Partial<Record<Activity, string>> = {
        'sync-io': ' (node:fs/promises), or do it once at start-up and keep the result.',
        'sync-crypto': ', which runs in the thread pool.',
        'sync-compression': ' or a zlib stream. Both run in the thread pool.',
      };
      return `Use ${asyncForm(facts)}${more[facts.activity] ?? ', and await its result.'}`;
    },
  },
  {
    name: 'sync-form',
    applies: ({ called, line, activity }) =>
      called !== null &&
      /^(?:native|sync-|child-process)/.test(activity) &&
      /[a-z]Sync$|\.sync$/.test(line?.call ?? ''),
    advice: (facts) =>
      `${facts.line?.call} waits on this thread. Await the asynchronous form that ${facts.called} has beside it.`,
  },
  {
    name: 'process-start',
    applies: (facts) => facts.activity === 'child-process' && facts.native?.endsWith('Sync') === false,
    advice: () =>
      "Starting a process copies this one's page tables, which takes longer the more memory it has. Start fewer, or keep a child running.",
  },
  {
    name: 'many-calls',
    applies: (facts) =>
      isCall(facts) &&
      yieldInside(facts) !== null &&
      (facts.returns >= MANY_RETURNS || (facts.pattern !== null && !isRisky(facts) && facts.returns > 0)),
    advice: (facts) =>
      `No one call of ${nameOf(facts)} is slow, but there are many. Make fewer calls, or ${yieldInside(facts)}.`,
  },
  {
    name: 'call-in-loop',
    applies: (facts) => isCall(facts) && yieldInside(facts) !== null && facts.activity !== 'sort',
    advice: (facts) =>
      `${capitalized(yieldInside(facts) ?? '')}, or make fewer calls of ${nameOf(facts)}. If a single call is this slow, give it less input or move it to ${elsewhere(facts)}.`,
  },
  {
    name: 'long-match',
    applies: isOwn('regexp'),
    advice: () =>
      'One match ran this long. Limit the length of its input, and anchor the pattern so that it is not tried again from every position.',
  },
  {
    name: 'json',
    applies: (facts) => facts.activity === 'json' && facts.line !== null,
    advice: ({ native, called }) => {
      const [call, more] =
        native === 'JSON.stringify'
          ? ['stringifyJson(value)', 'or send it in pages']
          : ['parseJson(text)', 'and limit the size of the input'];
      return `${called ? 'Do this step yourself with' : 'Replace it with'} \`await ${call}\` (from 'loopscope/work') in an async function, ${more}.`;
    },
  },
  {
    name: 'json-in-package',
    applies: (facts) => facts.activity === 'json',
    advice: ({ native, called }) =>
      native === 'JSON.stringify'
        ? `${called} turns one large value into JSON. Send it in pages, or write it yourself with \`await stringifyJson(value)\` (from 'loopscope/work').`
        : `${called} parses one large JSON text. Limit its size, or take it as text and use \`await parseJson(text)\` (from 'loopscope/work').`,
  },
  {
    name: 'sort',
    applies: isOwn('sort'),
    advice: (facts) =>
      `Sort fewer items, keep them sorted as they arrive, or sort in the database or in ${elsewhere(facts)}.`,
  },
  {
    name: 'clone',
    applies: isOwn('clone'),
    advice: () =>
      'Copy only what changes. To pass data to a thread, transfer an ArrayBuffer instead of cloning objects.',
  },
  {
    name: 'sync-call-in-package',
    applies: (facts) => facts.called !== null && asyncForm(facts) !== null,
    advice: (facts) =>
      `${facts.called} waits in ${facts.native}. Call a form of ${nameOf(facts)} that does not, if it has one; otherwise keep the result for next time, or move the call to ${elsewhere(facts)}.`,
  },
  {
    name: 'native-call',
    applies: (facts) => isOwnLine(facts) && /^(?:native|sync-|child-process)/.test(facts.activity),
    advice: (facts) =>
      `This call cannot be interrupted. Give it less to do each time, or move it to ${elsewhere(facts)}.`,
  },
];
