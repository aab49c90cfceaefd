import { useMemo } from 'preact/hooks';
import { KINDS, KindGlyph } from './kinds.tsx';
import type { Filter, RankedStall } from './report.ts';

type FiltersProps = { stalls: RankedStall[]; filter: Filter; onChange: (filter: Filter) => void };

export function Filters({ stalls, filter, onChange }: FiltersProps) {
  const kinds = useMemo(() => [...new Set(stalls.map(({ kind }) => kind))].sort(), [stalls]);
  const routes = useMemo(() => [...new Set(stalls.flatMap(({ route }) => route || []))].sort(), [stalls]);
  return (
    <div class="row push filters" role="group" aria-label="Filters">
      {kinds.length > 1 &&
        [undefined, ...kinds].map((kind) => (
          <button
            type="button"
            key={kind}
            aria-pressed={kind === filter.kind}
            onClick={() => onChange({ ...filter, kind })}
          >
            {kind && <KindGlyph kind={kind} />}
            {kind ? KINDS[kind].name : 'All kinds'}
          </button>
        ))}
      {routes.length > 0 && (
        <select
          aria-label="Route"
          value={filter.route ?? ''}
          onChange={({ currentTarget }) => onChange({ ...filter, route: currentTarget.value || undefined })}
        >
          <option value="">All routes</option>
          {routes.map((route) => (
            <option key={route} value={route}>
              {route}
            </option>
          ))}
        </select>
      )}
    </div>
  );
}
