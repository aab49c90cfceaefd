import { useMemo, useState } from 'preact/hooks';
import { CallStack } from './call-stack.tsx';
import { Chances } from './chances.tsx';
import type { OrderData } from './data.ts';
import { momentAt, staysOf } from './moment.ts';
import { OrderPicker } from './order-picker.tsx';
import { Output } from './output.tsx';
import { partingOf } from './parting.ts';
import { PhaseRing } from './phase-ring.tsx';
import { usePlayer } from './player.ts';
import { Queues } from './queues.tsx';
import { Reason } from './reason.tsx';
import { Source } from './source.tsx';
import { Transport } from './transport.tsx';
import { describeStep, formatSite } from './words.ts';

export type Position = { order: number; step: number };

type StepperProps = { data: OrderData; position: Position; onMove: (position: Position) => void };

export function Stepper({ data, position, onMove }: StepperProps) {
  const { orders } = data.explanation;
  const own = position.order;
  const order = orders[own]!;
  const { trace, problem } = order;
  const [compared, setCompared] = useState<number>();
  const other = [compared, order.parting?.from, 0, 1].find((index) => index !== undefined && index !== own)!;
  const parting = useMemo(() => orders[other] && partingOf(trace, orders[other].trace), [own, other]);
  const stays = useMemo(() => staysOf(trace), [trace]);
  const moment = useMemo(
    () => trace.steps[position.step] && momentAt(order, stays, position.step),
    [trace, position.step],
  );
  const player = usePlayer(trace.steps.length, position.step, (step) => onMove({ order: own, step }));

  /** Stays on the same step while the two runs agree, and otherwise goes back to where they part. */
  function pick(index: number) {
    if (index === own) return;
    const { step, otherStep } = partingOf(trace, orders[index]!.trace);
    setCompared(own);
    onMove({ order: index, step: Math.max(0, position.step < step ? Math.min(position.step, otherStep) : otherStep) });
  }

  return (
    <>
      {parting && (
        <OrderPicker
          {...{ data, own, other }}
          onPick={pick}
          onCompare={setCompared}
          onJump={() => player.go(parting.step)}
        />
      )}
      {problem && (
        <p class="problem">
          {problem.site && <b>At {formatSite(problem.site, data)}: </b>}
          {problem.message}
        </p>
      )}
      {moment ? (
        <>
          <Transport trace={trace} player={player} partingStep={parting?.step} />
          <Reason
            {...{ moment, order, data }}
            isPlaying={player.isPlaying}
            instead={position.step === parting?.step ? describeStep(data, other, parting.otherStep) : undefined}
          />
          <div class="stage">
            <Source data={data} moment={moment} />
            <section class="panel loop" aria-label="The loop">
              <PhaseRing moment={moment} />
              <CallStack moment={moment} data={data} />
              <Chances moment={moment} />
            </section>
            <Output moment={moment} title={data.race ? 'Result of the test' : 'Output so far'} />
            <Queues moment={moment} data={data} />
          </div>
          <p class="keys small muted">
            <kbd>Left</kbd> and <kbd>Right</kbd> step, <kbd>Space</kbd> plays, <kbd>Home</kbd> and <kbd>End</kbd> jump.
            Queues are shown as each step leaves them, with + on what it added.
          </p>
        </>
      ) : (
        <>
          <p class="lead nothing-ran">No steps were recorded for this order. It prints:</p>
          <pre class="panel untraced mono">{order.stdout.join('\n')}</pre>
          <Source data={data} />
        </>
      )}
    </>
  );
}
