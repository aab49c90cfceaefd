import { type ItemKind, LOOP_PHASES } from '../../model/trace.ts';
import { pointOnRing, segmentPath } from '../shared/ring.tsx';
import type { StepState } from './moment.ts';
import { formatTime } from './words.ts';

const [INNER, OUTER] = [60, 112];
const WAITING_FOR: Record<(typeof LOOP_PHASES)[number], ItemKind[]> = {
  timers: ['timer'],
  pending: ['pending'],
  idle: [],
  poll: ['pool', 'kernel', 'message'],
  check: ['immediate'],
  close: ['close'],
};
const SEGMENTS = LOOP_PHASES.map((phase, index) => ({
  phase,
  path: segmentPath(index, INNER, OUTER, 0.025),
  centre: pointOnRing(index + 0.54, (INNER + OUTER) / 2),
}));

function stageOf({ step }: StepState): string {
  if (step.phase === 'exit') return 'after the loop';
  if (step.phase === 'main') return 'before the loop';
  return step.iteration === 0 ? 'opening pass' : `iteration ${step.iteration.toLocaleString('en')}`;
}

function activityOf({ running }: StepState): string {
  if (!running) return 'asleep';
  return running.kind === 'tick' || running.kind === 'microtask' ? `${running.kind}s` : '';
}

export function PhaseRing({ moment }: { moment: StepState }) {
  const { step, waiting } = moment;
  const isOutside = step.phase === 'main' || step.phase === 'exit';
  const label = [!isOutside && `${step.phase} phase`, stageOf(moment), formatTime(step.timeMs), activityOf(moment)];
  return (
    <svg class="phase-ring" viewBox="-115 -115 230 230" role="img" aria-label={label.filter(Boolean).join(', ')}>
      {SEGMENTS.map(({ phase, path, centre: [x, y] }) => {
        const count = WAITING_FOR[phase].reduce((sum, kind) => sum + (waiting[kind]?.length ?? 0), 0);
        const detail = phase === 'idle' ? 'prepare' : count > 0 && `${count > 99 ? '99+' : count} to run`;
        return (
          <g key={phase} class={phase === step.phase ? 'now' : ''}>
            <path d={path} />
            <text class="name" x={x} y={y + (detail ? -1 : 4)}>
              {phase}
            </text>
            <text x={x} y={y + 11}>
              {detail}
            </text>
          </g>
        );
      })}
      <g class={isOutside ? 'hub now' : 'hub'}>
        <circle r={INNER - 7} />
        <text y="-17">{stageOf(moment)}</text>
        <text class="time" y="6" style={{ fontSize: `${Math.min(19, 165 / formatTime(step.timeMs).length)}px` }}>
          {formatTime(step.timeMs)}
        </text>
        <text class="name" y="24">
          {activityOf(moment)}
        </text>
      </g>
    </svg>
  );
}
