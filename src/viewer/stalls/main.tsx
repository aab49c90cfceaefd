import { useMemo, useState } from 'preact/hooks';
import { causeKey } from '../../model/causes.ts';
import { Masthead } from '../shared/masthead.tsx';
import { mount } from '../shared/mount.tsx';
import { CauseList, FixedCauses } from './cause-list.tsx';
import type { StallsData } from './data.ts';
import { Filters } from './filters.tsx';
import { Inspector } from './inspector.tsx';
import { type Filter, groupCauses, type Report, type Stall, unpackReport } from './report.ts';
import { Timeline } from './timeline.tsx';
import { Verdict } from './verdict.tsx';
import './stalls.css';

const NO_FILTER: Filter = { kind: undefined, route: undefined };

function applyFilter(report: Report, { kind, route }: Filter) {
  if (!kind && !route) return report;
  const stalls = report.stalls.filter((stall) => (!kind || stall.kind === kind) && (!route || stall.route === route));
  return { stalls, groups: groupCauses(stalls, report.repeats) };
}

function StallsPage({ report }: { report: Report }) {
  const [filter, setFilter] = useState(NO_FILTER);
  const [openKey, setOpenKey] = useState<string>();
  const [picked, setPicked] = useState<Stall>();
  const { stalls, groups } = useMemo(() => applyFilter(report, filter), [filter]);
  const causes = groups.flatMap((group) => group.causes);
  const open = causes.find(({ key }) => key === openKey) ?? causes[0];
  const selected = picked && stalls.includes(picked) ? picked : open?.worst;

  function showCause(stall: Stall) {
    setOpenKey(causeKey(stall));
    setPicked(stall);
    requestAnimationFrame(() => document.querySelector<HTMLElement>('.cause[aria-expanded="true"]')?.focus());
  }

  // Picking another stall changes nothing above the timeline.
  const answer = useMemo(
    () => (
      <>
        <Verdict report={report} />
        {report.stalls.length > 0 && (
          <section aria-labelledby="causes">
            <div class="row section-head">
              <h2 id="causes">Causes, by time lost</h2>
              <Filters stalls={report.stalls} filter={filter} onChange={setFilter} />
            </div>
            {open ? (
              <CauseList report={report} groups={groups} open={open} onOpen={({ worst }) => showCause(worst)} />
            ) : (
              <p class="panel nothing row">
                No stall of this kind happened on this route.
                <button type="button" onClick={() => setFilter(NO_FILTER)}>
                  Clear the filters
                </button>
              </p>
            )}
          </section>
        )}
        {!!report.baseline?.fixed.length && <FixedCauses fixed={report.baseline.fixed} />}
      </>
    ),
    [filter, open],
  );

  return (
    <>
      <Masthead page="Stalls" facts={[report.title, ...report.facts]} />
      <main>
        {answer}
        {report.threads.length > 0 && <Timeline {...{ report, stalls, selected }} onSelect={setPicked} />}
        {selected && (
          <Inspector
            {...{ report, stalls }}
            stall={selected}
            onSelect={setPicked}
            onShowCause={() => showCause(selected)}
          />
        )}
      </main>
    </>
  );
}

mount((data: StallsData) => {
  document.title = `Stalls in ${data.title} · loopscope`;
  return <StallsPage report={unpackReport(data)} />;
});
