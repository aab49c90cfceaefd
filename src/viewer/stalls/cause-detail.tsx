import { causeHeadline, heapText, partsText, replacementLine, routeSplit } from '../../model/describe.ts';
import type { Finding } from '../../model/finding.ts';
import { formatMs, formatPercent, plural } from '../../model/format.ts';
import { RingGlyph } from '../shared/ring.tsx';
import { SourceLines, Stack } from './places.tsx';
import type { RankedCause } from './report.ts';

export function PhaseName({ finding: { phase, queue } }: { finding: Finding }) {
  const name = [phase === 'main' ? 'start-up' : phase, queue].filter(Boolean).join(', ');
  return (
    name && (
      <span class="phase">
        <RingGlyph phase={phase} /> {name}
      </span>
    )
  );
}

export function routesOf(cause: RankedCause, most: number): string {
  const routes = cause.routes.flatMap(({ route }) => route ?? []);
  return routes.slice(0, most).join(', ') + (routes.length > most ? ` and ${routes.length - most} more` : '');
}

function factsOf(cause: RankedCause) {
  const { phase, queue, inFlight, share, gcMs, throttledMs, pool, traceId } = cause.worst;
  return Object.entries({
    Phase: phase || queue ? <PhaseName finding={cause.worst} /> : null,
    Route: routeSplit(cause) ?? routesOf(cause, 1),
    'The time went to': partsText(cause.parts, cause.worst.package),
    'Requests in flight': inFlight?.join(', '),
    Mean: cause.count > 1 && formatMs(cause.totalMs / cause.count),
    Longest: formatMs(cause.maxMs),
    'Its share of the stall': share && share < 0.95 && formatPercent(share),
    'Garbage collection': cause.parts.length === 0 && gcMs && formatMs(gcMs),
    Heap: heapText(cause.worst),
    'Waiting for a core': cause.ownMs < cause.totalMs * 0.95 && formatMs(cause.totalMs - cause.ownMs),
    'Held by the CPU limit': throttledMs && formatMs(throttledMs),
    Pool:
      pool &&
      [
        pool.jobs && plural(pool.jobs, 'job'),
        pool.threads && plural(pool.threads, 'thread'),
        plural(pool.cores, 'core'),
      ]
        .filter(Boolean)
        .join(', '),
    Trace: traceId,
  }).filter(([, value]) => value);
}

export function CauseDetail({ cause, cwd }: { cause: RankedCause; cwd: string }) {
  const { worst } = cause;
  const replacement = replacementLine(worst);
  return (
    <article class="detail panel" aria-label={causeHeadline(cause, cwd)}>
      <SourceLines finding={worst} cwd={cwd} />
      {worst.advice && (
        <div class="advice">
          <h3 class="label">What to do</h3>
          <p>{worst.advice.split('`').map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</p>
          {replacement && <code>{replacement}</code>}
        </div>
      )}
      {worst.note && <p class="muted">{worst.note}</p>}
      <dl class="figures">
        {factsOf(cause).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {worst.stack.length > 0 && (
        <div>
          <h3 class="label">Stack, innermost first</h3>
          <Stack finding={worst} cwd={cwd} />
        </div>
      )}
    </article>
  );
}
