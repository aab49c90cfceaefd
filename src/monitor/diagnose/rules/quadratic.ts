// Lines whose cost grows with the square of the input, because each turn of a loop walks or copies a whole array.
import type { Facts } from '../facts.ts';
import { isOwnLine, type Rule } from './rule.ts';

const SEARCHES = /^(?:find|findIndex|findLast|some|every|filter)$/;
/** A search for a literal is, as a rule, a search in a string. */
const SEARCH_CALL = /\.(?:includes|indexOf|lastIndexOf)\(\s*(?:[^'"`\s]|`[^`]*\$\{)/;
const REASSIGNED_COPY =
  /([\w$.]+)\s*=\s*(?:[[{]\s*(?:[^\]}]*,\s*)?\.\.\.\1\b|\1\.(?:concat|slice)\(|Buffer\.concat\(\[\s*\1\b)/;
const REDUCED_COPY = /[[{]\s*\.\.\.[\w$]|\.concat\(|Object\.assign\(\{\}/;

const lineIn = (facts: Facts) =>
  isOwnLine(facts) && /^(?:javascript|native)$/.test(facts.activity) ? facts.culpritText : '';
const repeats = ({ iterations, isManyCallbacks, chain }: Facts) =>
  iterations.length > 0 || isManyCallbacks || chain !== null;

export const QUADRATIC_RULES: Rule[] = [
  {
    name: 'quadratic-shift',
    applies: (facts) => repeats(facts) && /\.(?:shift|unshift|splice)\(/.test(lineIn(facts)),
    advice: ({ culpritText }) =>
      /\.shift\(/.test(culpritText)
        ? 'Each `shift` moves the rest of a large array. Read the array by index and empty it afterwards, or use a deque or ring buffer.'
        : 'Each `unshift` or `splice` moves the rest of the array. Build a new array with `push` or `filter`, reversing it once if need be, or use a deque.',
  },
  {
    name: 'quadratic-copy',
    applies: (facts) =>
      (repeats(facts) && REASSIGNED_COPY.test(lineIn(facts))) ||
      (facts.iterations[0]?.kind.startsWith('reduce') === true && REDUCED_COPY.test(lineIn(facts))),
    advice: () =>
      'Each step copies everything gathered so far. Change one array or object in place, with `push`, an assignment or an index, or collect the pieces and join them once.',
  },
  {
    name: 'quadratic-search',
    applies: (facts) => {
      const [innermost, outer] = facts.iterations;
      const isNested = SEARCHES.test(innermost?.kind ?? '') && outer !== undefined;
      // Calls that are chained on one line run one after another, not one inside the other.
      const isChained =
        outer?.where === innermost?.where && /\)\s*\.(?:find\w*|some|every|filter)\(/.test(facts.culpritText);
      return (
        lineIn(facts) !== '' &&
        ((isNested && !isChained) || (innermost !== undefined && SEARCH_CALL.test(lineIn(facts))))
      );
    },
    advice: () =>
      'A whole array is searched for each item. Build a Map or Set from it once, before the loop, and look each item up in that.',
  },
];
