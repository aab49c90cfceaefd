import { plural } from '../../model/format.ts';
import type { Explanation } from '../../model/trace.ts';
import { Icon } from '../shared/icon.tsx';

const MOST_MISSING = 3;

/** What the script printed on real Node, against the orders that were listed. */
export function RealRuns({
  explanation: { verification, orders },
  isSlowed,
}: {
  explanation: Explanation;
  isSlowed: boolean;
}) {
  if (!verification) return null;
  const { runs, missing } = verification;
  const counts = orders.flatMap(({ observed }, index) =>
    observed ? `order ${index + 1} came ${plural(observed, 'time')}` : [],
  );
  const unlisted = missing.reduce((sum, { observed }) => sum + observed, 0);
  return (
    <div class={unlisted === 0 ? 'result right' : 'result wrong'}>
      <h3>
        <Icon name={unlisted === 0 ? 'right' : 'wrong'} />
        {unlisted === 0
          ? `Real Node agrees, in all ${runs} runs.`
          : `${unlisted} of ${runs} real runs printed something else.`}
      </h3>
      {orders.length > 1 && counts.length > 0 && <p>On this machine, {counts.join(', ')}.</p>}
      {missing.slice(0, MOST_MISSING).map(({ stdout, stderr, exitCode, observed }, at) => (
        <p key={at}>
          <code>{[...stdout, ...stderr].slice(0, 20).join(' / ') || '(nothing)'}</code>{' '}
          <span class="muted">
            {plural(observed, 'time')}, exit code {exitCode}
          </span>
        </p>
      ))}
      {unlisted > 0 && (
        <p>
          {isSlowed
            ? 'That is to be expected: this lesson makes I/O slow on purpose, and real runs take their real time.'
            : 'The search assumes quick I/O and a quiet machine. A busy machine, or output that is random, gives other results.'}
        </p>
      )}
    </div>
  );
}
