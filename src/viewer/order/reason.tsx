import type { Order } from '../../model/trace.ts';
import type { OrderData } from './data.ts';
import { IoPath } from './io-path.tsx';
import type { StepState } from './moment.ts';
import { formatTime, whereQueued } from './words.ts';

const MOST_REMARKS = 3;

type ReasonProps = {
  moment: StepState;
  order: Order;
  data: OrderData;
  isPlaying: boolean;
  /** What the order being compared does instead, if this is where the two part. */
  instead: string | undefined;
};

function endingOf({ problem, exitCode, trace }: Order, { race }: OrderData): [string, string] {
  const omitted =
    trace.omittedSteps > 0 ? ` ${trace.omittedSteps.toLocaleString('en')} more steps ran and are not listed.` : '';
  if (problem) return ['Stopped', `The run went no further.${omitted}`];
  const result = race ? `The test ${exitCode === 0 ? 'passes' : 'fails'}.` : `Exit code ${exitCode}.`;
  return ['End', result + omitted];
}

/** What runs in this step, and why now. */
export function Reason({ moment, order, data, isPlaying, instead }: ReasonProps) {
  const { trace, step, running, index, notes } = moment;
  const remarks = [...(instead ? [['Parts here', instead]] : []), ...notes.map(({ text }) => ['Note', text])].slice(
    0,
    MOST_REMARKS,
  );
  if (index === trace.steps.length - 1) remarks.push(endingOf(order, data));
  const where = running && whereQueued(running, trace, data);
  return (
    <section class="reason" aria-label="This step">
      <div aria-live={isPlaying ? 'off' : 'polite'} aria-atomic="true">
        <h2>
          <mark>{running ? trace.texts[running.label] : `Poll waits ${formatTime(step.waitedMs ?? 0)}`}</mark>{' '}
          {where && <span class="muted">{where}</span>}
          {step.event !== undefined && step.event !== running?.label && (
            <span class="muted">, which emits {trace.texts[step.event]}</span>
          )}
        </h2>
        <p class="why">{trace.texts[step.why]}</p>
      </div>
      <div class="asides">
        <IoPath moment={moment} data={data} />
        {remarks.map(([name, text], at) => (
          <p key={at} class="remark small">
            <span class="tag">{name}</span> {text}
          </p>
        ))}
      </div>
    </section>
  );
}
