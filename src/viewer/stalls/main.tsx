import { useMemo, useState } from 'preact/hooks';
import { stallsSentence } from '../../model/summary.ts';
import { Masthead } from '../shared/masthead.tsx';
import { mount } from '../shared/mount.tsx';
import { CauseList, FixedCauses } from './cause-list.tsx';
import type { StallsData } from './data.ts';
import { Filters } from './filters.tsx';
import { Inspector } from './inspector.tsx';
import { type Filter, type StallsView, type RankedStall, select, unpackReport } from './report.ts';
import { Routes } from './routes.tsx';
import { Timeline } from './timeline.tsx';
import { BusiestLines, Verdict } from './verdict.tsx';
import './stalls.css';

const NO_FILTER: Filter = { kind: undefined, route: undefined };

function StallsPage({ report }: { report: StallsView }) {
  const [filter, setFilter] = useState(NO_FILTER);
  const [openRank, setOpenRank] = useState<number>();
  const [picked, setPicked] = useState<RankedStall>();
  const { stalls, repeats, groups } = useMemo(() => select(report, filter), [filter]);
  const causes = groups.flatMap((group) => group.causes);
  const open = causes.find(({ rank }) => rank === openRank) ?? causes[0];
  const selected = picked && stalls.includes(picked) ? picked : stalls.find((stall) => stall === open?.worst);
  const isFiltered = stalls !== report.stalls;
  const isBlocked = report.groups[0]?.title === null;

  function showCause(rank: number, stall?: RankedStall) {
    setOpenRank(rank);
    setPicked(stall);
    requestAnimationFrame(() => document.querySelector<HTMLElement>('.cause[aria-expanded="true"]')?.focus());
  }

  // Picking another stall changes nothing above the timeline.
  const answer = useMemo(
    () => (
      <>
        <Verdict report={report} groups={groups} />
        {report.groups.length > 0 && (
          <section aria-labelledby="causes">
            <div class="row section-head">
              <h2 id="causes">Causes, by time lost</h2>
              {isFiltered && groups[0]?.title === null && (
                <p class="muted small filtered" aria-live="polite">
                  With this filter, {stallsSentence(groups[0].causes)}
                </p>
              )}
              <Filters stalls={report.stalls} filter={filter} onChange={setFilter} />
            </div>
            {open ? (
              <CauseList
                report={report}
                groups={groups}
                route={filter.route}
                open={open}
                onOpen={({ rank }) => showCause(rank)}
              />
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
        {isBlocked && <BusiestLines load={report.load} />}
        {report.pending && <pre class="panel pending">{report.pending}</pre>}
        <Routes routes={report.routes} cwd={report.load.cwd} />
      </>
    ),
    [filter, open],
  );

  return (
    <>
      <Masthead page="Stalls" facts={[report.title, ...report.facts]} />
      <main>
        {answer}
        {report.threads.length > 0 && <Timeline {...{ report, stalls, repeats, selected }} onSelect={setPicked} />}
        {selected && (
          <Inspector
            {...{ report, stalls }}
            stall={selected}
            onSelect={setPicked}
            onShowCause={() => showCause(selected.rank, selected)}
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
