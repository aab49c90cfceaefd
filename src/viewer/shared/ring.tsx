import { LOOP_PHASES } from '../../model/trace.ts';

/** A point at `turn` sixths of the way round, clockwise. The timers phase is centred on the top. */
export function pointOnRing(turn: number, radius: number): [x: number, y: number] {
  const angle = ((turn - 0.5) / LOOP_PHASES.length) * 2 * Math.PI;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)];
}

/** One phase as a curved arrow, whose tip fits the notch of the next. */
export function segmentPath(index: number, inner: number, outer: number, gap: number): string {
  const [from, to, middle, tip] = [index + gap, index + 1 - gap, (inner + outer) / 2, 0.1];
  const at = (turn: number, radius: number) => pointOnRing(turn - tip / 2, radius).join(' ');
  return `M${at(from, outer)}A${outer} ${outer} 0 0 1 ${at(to, outer)}L${at(to + tip, middle)}L${at(to, inner)}A${inner} ${inner} 0 0 0 ${at(from, inner)}L${at(from + tip, middle)}Z`;
}

/** The loop in miniature, with one phase filled in. Start-up, which is outside the loop, fills the middle. */
export function RingGlyph({ phase }: { phase: string | null }) {
  return (
    <svg class="ring-glyph" viewBox="-10 -10 20 20" aria-hidden="true">
      {LOOP_PHASES.map((name, index) => (
        <path key={name} class={name === phase ? 'on' : ''} d={segmentPath(index, 5.2, 10, 0.07)} />
      ))}
      {phase === 'main' && <circle class="on" r="3.2" />}
    </svg>
  );
}
