import { Fragment } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { causePackage, causePlace, OTHER } from '../../model/causes.ts';
import type { Activity } from '../../model/finding.ts';
import { formatMs, formatPlace, plural } from '../../model/format.ts';
import { CauseDetail, PhaseName, routesOf } from './cause-detail.tsx';
import { type Baseline, changeKey } from './data.ts';
import { KINDS, KindGlyph } from './kinds.tsx';
import type { CauseSection, RankedCause, StallsView } from './report.ts';

const CAUSES_AT_FIRST = 6;
const ACTIVITY_NAMES: Partial<Record<Activity, string>> = {
  'module-loading': 'Loading modules',
  monitor: 'loopscope itself',
  'many-callbacks': 'Many short callbacks',
};

type RowProps = {
  cause: RankedCause;
  cwd: string;
  share: number;
  comparison: Baseline['changes'][number][1] | undefined;
  open: boolean;
  onOpen: () => void;
};

function CauseRow({ cause, cwd, share, comparison, open, onOpen }: RowProps) {
  const { kind, native, culprit, call, ongoing, activity, launcher } = cause.worst;
  const place = causePlace(cause.worst);
  const what = call ?? native ?? causePackage(cause.worst) ?? culprit?.function;
  const isNamed = Boolean(what) && !what?.startsWith('(');
  const otherName = cause.key === OTHER ? 'Other causes' : cause.worst.rule === 'no-core' ? 'Waiting for a core' : null;
  const kindName = otherName ?? ACTIVITY_NAMES[activity] ?? KINDS[kind].name;
  return (
    <button type="button" class="cause" aria-expanded={open} onClick={onOpen}>
      <span class="rank">{cause.rank}</span>
      <span class="what">
        <KindGlyph kind={kind} /> <b>{isNamed ? what : kindName}</b>{' '}
        {place && <span class="mono">{formatPlace(place, cwd)}</span>}
      </span>
      <b class="lost">{formatMs(cause.totalMs)}</b>
      <span class="about small">
        {comparison && (
          <span>
            <span class={`tag ${comparison.change}`}>{comparison.change}</span>
            {comparison.change !== 'same' &&
              comparison.meanBeforeMs !== null &&
              ` mean was ${formatMs(comparison.meanBeforeMs)}`}
          </span>
        )}
        {ongoing && <span class="tag worse">never came back</span>}
        {isNamed && <span>{kindName}</span>}
        {call && cause.worst.package && <span>{cause.worst.package}</span>}
        {launcher && <span>launcher</span>}
        <PhaseName finding={cause.worst} />
        <span>{routesOf(cause, 1)}</span>
      </span>
      <span class="count small">{plural(cause.count, 'stall')}</span>
      <span class="meter" style={{ width: `${share * 100}%` }} />
    </button>
  );
}

type ListProps = {
  report: StallsView;
  groups: CauseSection[];
  route: string | undefined;
  open: RankedCause;
  onOpen: (cause: RankedCause) => void;
};

/** The open cause follows its row in the document, and a wide screen moves it beside the list. */
export function CauseList({ report, groups, route, open, onOpen }: ListProps) {
  const [most, setMost] = useState(CAUSES_AT_FIRST);
  const changes = useMemo(() => new Map(report.baseline?.changes), [report]);
  const mostLostMs = Math.max(...groups.map(({ causes }) => causes[0]!.totalMs));
  const shown = groups.map(({ title, causes }) => {
    const limit = title ? most / 2 : most;
    const listed = causes.filter((cause, index) => index < limit || cause === open || causes.length === limit + 1);
    return { title, listed, hidden: causes.length - listed.length };
  });
  const rows = shown.reduce(
    (sum, { title, listed, hidden }) => sum + listed.length + (title ? 1 : 0) + (hidden ? 1 : 0),
    0,
  );
  const { cwd } = report.load;
  return (
    <div class="causes" style={{ '--rows': rows }}>
      {shown.map(({ title, listed, hidden }) => (
        <Fragment key={title}>
          {title && <h3 class="label">{title}</h3>}
          {listed.map((cause) => (
            <Fragment key={cause.key}>
              <CauseRow
                {...{ cause, cwd }}
                share={cause.totalMs / mostLostMs}
                comparison={changes.get(changeKey(cause.key, route))}
                open={cause === open}
                onOpen={() => onOpen(cause)}
              />
              {cause === open && <CauseDetail cause={cause} cwd={cwd} />}
            </Fragment>
          ))}
          {hidden > 0 && (
            <button type="button" class="more" onClick={() => setMost(most * 4)}>
              More causes ({hidden} left)
            </button>
          )}
        </Fragment>
      ))}
    </div>
  );
}

export function FixedCauses({ fixed }: Pick<Baseline, 'fixed'>) {
  return (
    <details class="fixed-causes" open={fixed.length <= CAUSES_AT_FIRST}>
      <summary class="label">{plural(fixed.length, 'cause')} gone since the baseline</summary>
      <ul>
        {fixed.map(({ headline, count, totalMs }, index) => (
          <li key={index}>
            <span class="tag fixed">fixed</span> {headline}{' '}
            <span class="muted">
              ({formatMs(totalMs)} in {plural(count, 'stall')})
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}
