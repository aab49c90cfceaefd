import { useState } from 'preact/hooks';
import { formatMs, formatPercent, plural } from '../../model/format.ts';
import { describePart } from '../../model/route-words.ts';
import { PART_KINDS, type Route } from '../../model/routes.ts';
import { Waterfall } from './routes-waterfall.tsx';
import './routes.css';

const ROUTES_AT_FIRST = 8;
const SMALLEST_SHARE = 0.02;

type Props = { route: Route; cwd: string };

function Split({ route: { slow, slowMs } }: Pick<Props, 'route'>) {
  const msOf = (kind: string) => slow.reduce((ms, part) => ms + (part.kind === kind ? part.ms : 0), 0);
  return (
    <span class="split" aria-hidden="true">
      {PART_KINDS.map((kind) => (
        <span key={kind} class={kind} style={{ width: `${(msOf(kind) / slowMs) * 100}%` }} />
      ))}
    </span>
  );
}

function RouteRow({ route, cwd, open, onToggle }: Props & { open: boolean; onToggle: () => void }) {
  const { count, sampled, p50Ms, p99Ms, slowMs, slow } = route;
  const [largest] = slow;
  return (
    <button type="button" class="route" aria-expanded={open} onClick={onToggle}>
      <b class="route-name">{route.route}</b>
      <span class="route-count small muted">
        {sampled && 'about '}
        {plural(count, 'request')}, p50 {formatMs(p50Ms)}
      </span>
      <b class="route-p99">p99 {formatMs(p99Ms)}</b>
      <Split route={route} />
      <span class="route-why small">
        {largest ? `${formatPercent(Math.min(1, largest.ms / slowMs))} ${describePart(largest, cwd)}` : 'Not recorded'}
      </span>
    </button>
  );
}

function RouteDetail({ route: { route, slow, slowMs, advice, slowest, streams }, cwd }: Props) {
  const [index, setIndex] = useState(0);
  const request = slowest[index];
  return (
    <div class="route-detail panel">
      <h3 class="label">The slowest tenth took {formatMs(slowMs)} on average</h3>
      <ul class="route-parts">
        {slow
          .filter(({ ms }) => ms >= slowMs * SMALLEST_SHARE)
          .map((part, rank) => (
            <li key={rank}>
              <span class={`swatch ${part.kind}`} /> <b>{formatMs(part.ms)}</b> {describePart(part, cwd)}
              {part.estimatedMs >= part.ms / 10 && (
                <span class="muted">
                  {' '}
                  ({formatMs(part.estimatedMs)} of it before Node read the request, by estimate)
                </span>
              )}
            </li>
          ))}
      </ul>
      {advice.map((text) => (
        <p key={text} class="route-advice">
          {text}
        </p>
      ))}
      {streams > 0 && <p class="small muted">These figures leave out {plural(streams, 'long-lived stream')}.</p>}
      {request && (
        <>
          <div class="row route-picker" role="group" aria-label={`Slow requests of ${route}`}>
            <h3 class="label">Slow requests</h3>
            {slowest.map(({ ms }, rank) => (
              <button key={rank} type="button" aria-pressed={rank === index} onClick={() => setIndex(rank)}>
                {formatMs(ms)}
              </button>
            ))}
          </div>
          <Waterfall request={request} cwd={cwd} />
        </>
      )}
    </div>
  );
}

/** Each route's latency, and where the time of its slow requests went. */
export function Routes({ routes: all, cwd }: { routes: Route[]; cwd: string }) {
  const routes = all.filter(({ count }) => count > 0);
  const [openName, setOpenName] = useState(routes[0]?.route);
  const [most, setMost] = useState(ROUTES_AT_FIRST);
  if (routes.length === 0) return null;
  return (
    <section aria-labelledby="routes">
      <div class="row section-head">
        <h2 id="routes">Routes, slowest first</h2>
        <ul class="row route-legend small">
          {PART_KINDS.map((kind) => (
            <li key={kind}>
              <span class={`swatch ${kind}`} /> {kind}
            </li>
          ))}
        </ul>
      </div>
      {routes.slice(0, most).map((route) => {
        const open = route.route === openName;
        return (
          <div key={route.route}>
            <RouteRow {...{ route, cwd, open }} onToggle={() => setOpenName(open ? undefined : route.route)} />
            {open && <RouteDetail route={route} cwd={cwd} />}
          </div>
        );
      })}
      {routes.length > most && (
        <button type="button" class="more" onClick={() => setMost(most * 4)}>
          More routes ({routes.length - most} left)
        </button>
      )}
    </section>
  );
}
