import type { FindingKind } from '../../model/finding.ts';

/** Each kind has a shape of its own, drawn from its centre, so that it reads without colour. */
export const KINDS: Record<FindingKind, { name: string; shape: string }> = {
  block: { name: 'Block', shape: 'm-4-4h8v8h-8z' },
  starvation: { name: 'Starvation', shape: 'm0-5 5.5 9h-11z' },
  pool: { name: 'Thread pool', shape: 'm-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z' },
  gc: { name: 'Garbage collection', shape: 'm0-5.5 5.5 5.5-5.5 5.5-5.5-5.5z' },
  paused: { name: 'Suspended', shape: 'm-4-4.5h3v9h-3zm5 0h3v9h-3z' },
};

export function KindGlyph({ kind }: { kind: FindingKind }) {
  return (
    <svg class="kind-glyph" viewBox="-6 -6 12 12" aria-hidden="true">
      <path d={`M0 0${KINDS[kind].shape}`} />
    </svg>
  );
}
