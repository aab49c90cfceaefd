import { causePlace } from '../../model/causes.ts';
import { blame, causeHeadline, routeSplit } from '../../model/describe.ts';
import { formatMs, formatPercent, formatPlace } from '../../model/format.ts';
import { busyLineText, unlistedRows } from '../../model/load.ts';
import type { CauseSection, RankedCause, StallsView } from './report.ts';

/** The sentence that the terminal prints, with the code that it blames set off. */
function Headline({ cause, cwd }: { cause: RankedCause; cwd: string }) {
  const { worst } = cause;
  const sentence = causeHeadline(cause, cwd);
  const place = causePlace(worst);
  const blamed = place && worst.caller && !worst.call ? formatPlace(place, cwd) : (blame(worst, cwd) ?? '');
  const split = routeSplit(cause);
  return (
    <>
      <h1>
        {sentence.slice(0, sentence.length - blamed.length)}
        {blamed && <mark>{blamed}</mark>}
      </h1>
      {split && <p class="muted route-split">This line by route: {split}</p>}
    </>
  );
}

export function BusiestLines({ load }: Pick<StallsView, 'load'>) {
  return (
    load.busiest.length > 0 && (
      <section class="panel busiest-lines">
        <h2>Busiest lines</h2>
        <ol class="busiest">
          {load.busiest.map((line) => (
            <li key={`${line.file}:${line.line}`}>
              <b>{formatMs(line.ms)}</b> {busyLineText(line, load.cwd)[0]}{' '}
              <span class="muted">{busyLineText(line, load.cwd)[1]}</span>
            </li>
          ))}
          {unlistedRows(load).map(({ ms, name }) => (
            <li key={name}>
              <b>{formatMs(ms)}</b> <span class="muted">{name}</span>
            </li>
          ))}
        </ol>
      </section>
    )
  );
}

/** The headline follows the filter. The figures are those of the whole run. */
export function Verdict({ report, groups }: { report: StallsView; groups: CauseSection[] }) {
  const { delay, utilization, poolWaitMs, cwd } = report.load;
  const blocked = report.groups[0]?.title === null;
  const lead = (groups[0]?.title === null ? groups : report.groups)[0]?.causes[0];
  const [first, ...rest] = report.verdict.split(/(?<=\.) /);
  const figures = Object.entries({
    'Median delay': formatMs(delay.p50Ms),
    '99th percentile': formatMs(delay.p99Ms),
    'Longest delay': formatMs(delay.maxMs),
    Utilization: formatPercent(utilization),
    ...(poolWaitMs !== null && { 'Longest pool wait': formatMs(poolWaitMs) }),
  });
  return (
    <div class="verdict">
      {blocked && lead ? <Headline cause={lead} cwd={cwd} /> : <h1>{first}</h1>}
      <div class="verdict-figures">
        <p class="lead">
          {blocked ? `${groups === report.groups ? '' : 'In the whole run, '}${report.verdict}` : rest.join(' ')}{' '}
          {report.lost.join(' ')}
        </p>
        {delay.count > 0 && (
          <dl class="figures">
            {figures.map(([name, value]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        )}
      </div>
      {!blocked && (
        <div class="calm">
          <BusiestLines load={report.load} />
          <section class="panel">
            <h2>Expected a stall?</h2>
            <ul class="hints">
              <li>Send the slow request, or put the service under load, while it is being watched.</li>
              <li>
                Catch shorter stalls by giving <code>loopscope run</code> a lower <code>--threshold</code>.
              </li>
              <li>
                Watch production with <code>node --require loopscope/register</code>, then give its log to{' '}
                <code>loopscope report</code>.
              </li>
            </ul>
          </section>
        </div>
      )}
    </div>
  );
}
