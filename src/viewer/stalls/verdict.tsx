import { blame, headline } from '../../model/describe.ts';
import { formatMs, formatPercent, formatPlace } from '../../model/format.ts';
import type { Report } from './report.ts';

/** The sentence that the terminal prints, with the code that it blames set off. */
function Headline({ report }: { report: Report }) {
  const { worst } = report.groups[0]!.causes[0]!;
  const sentence = headline(worst, report.load.cwd);
  const blamed =
    worst.caller && worst.culprit ? formatPlace(worst.caller, report.load.cwd) : (blame(worst, report.load.cwd) ?? '');
  return (
    <h1>
      {sentence.slice(0, sentence.length - blamed.length)}
      {blamed && <mark>{blamed}</mark>}
    </h1>
  );
}

export function Verdict({ report }: { report: Report }) {
  const { delay, utilization, poolWaitMs, busiest, cwd } = report.load;
  const blocked = report.groups[0]?.title === null;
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
      {blocked ? <Headline report={report} /> : <h1>{first}</h1>}
      <div class="verdict-figures">
        <p class="lead">{blocked ? report.verdict : rest.join(' ')}</p>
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
          {busiest.length > 0 && (
            <section class="panel">
              <h2>Busiest lines</h2>
              <ol class="busiest">
                {busiest.map((line) => (
                  <li key={`${line.file}:${line.line}`}>
                    <b>{formatMs(line.ms)}</b> {line.function} <span class="mono muted">{formatPlace(line, cwd)}</span>
                  </li>
                ))}
              </ol>
            </section>
          )}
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
