import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { partingOf } from '../../model/parting.ts';
import { CallStack } from './call-stack.tsx';
import { Chances } from './chances.tsx';
import { OrderPicker } from './order-picker.tsx';
import { Output } from './output.tsx';
import { PhaseRing } from './phase-ring.tsx';
import { usePlayer } from './player.ts';
import { Queues } from './queues.tsx';
import { Reason } from './reason.tsx';
import type { OrderState } from './state.ts';
import { Transport } from './transport.tsx';
import { describeStep, formatSite } from './words.ts';

type StepperProps = {
  state: OrderState;
  /** Also list the lines that later steps print. */
  showsLaterOutput?: boolean;
  /** The view of the source, unless the page has one elsewhere. */
  children?: ComponentChildren;
};

export function Stepper({ state, showsLaterOutput = false, children }: StepperProps) {
  const { data, position, moment, move } = state;
  const { orders } = data.explanation;
  const own = position.order;
  const order = orders[own]!;
  const { trace, problem } = order;
  const [compared, setCompared] = useState<number>();
  const other = [compared, order.parting?.from, 0, 1].find(
    (index) => index !== undefined && index !== own && orders[index],
  );
  const parting = useMemo(
    () => (other === undefined ? undefined : partingOf(trace, orders[other]!.trace)),
    [order, other],
  );
  const player = usePlayer(trace.steps.length, position.step, (step) => move({ order: own, step }));

  /** Stays on the same step while the two runs agree, and otherwise goes back to where they part. */
  function pick(index: number) {
    if (index === own) return;
    const { step, otherStep } = partingOf(trace, orders[index]!.trace);
    setCompared(own);
    move({ order: index, step: Math.max(0, position.step < step ? Math.min(position.step, otherStep) : otherStep) });
  }

  return (
    <>
      {parting && (
        <OrderPicker
          {...{ data, own }}
          other={other!}
          choice={parting.choice}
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
          <Transport
            {...{ trace, player }}
            partingStep={parting?.step}
            takesFocus={state.guess.lookedAt !== undefined}
          />
          <Reason
            {...{ moment, order, data }}
            isPlaying={player.isPlaying}
            instead={position.step === parting?.step ? describeStep(data, other!, parting.otherStep) : undefined}
          />
          <div class="stage">
            {children}
            <Queues moment={moment} data={data} />
            <Output
              moment={moment}
              title={data.race ? 'Result of the test' : showsLaterOutput ? 'Output' : 'Output so far'}
              onPickLater={showsLaterOutput ? player.go : undefined}
            />
            <section class="panel loop" aria-label="The loop">
              <PhaseRing moment={moment} />
              <CallStack moment={moment} data={data} />
              <Chances moment={moment} />
            </section>
          </div>
          <div class="row footnotes small">
            <p class="keys muted">
              <kbd>Left</kbd> and <kbd>Right</kbd> step, <kbd>Space</kbd> plays, <kbd>Home</kbd> and <kbd>End</kbd>{' '}
              jump. Queues are shown as each step leaves them, with + on what it added.
            </p>
            {state.internalJobCount > 0 && (
              <label>
                <input type="checkbox" checked={state.showsInternalJobs} onChange={state.toggleInternalJobs} /> Show
                Node's own ticks and microtasks ({state.internalJobCount.toLocaleString('en')})
              </label>
            )}
          </div>
        </>
      ) : (
        <>
          <p class="lead nothing-ran">
            No steps were recorded for this order. It prints{order.stdout.length > 0 ? ':' : ' nothing.'}
          </p>
          {order.stdout.length > 0 && <pre class="panel untraced mono">{order.stdout.join('\n')}</pre>}
          {children}
        </>
      )}
    </>
  );
}
