import { checkPrediction, type Verdict } from '../../model/prediction.ts';
import type { Explanation } from '../../model/trace.ts';
import { Icon } from '../shared/icon.tsx';
import type { OrderData } from './data.ts';
import type { StepPosition } from './state.ts';
import { formatSite } from './words.ts';

const TITLES: Record<Verdict['verdict'], string> = {
  always: 'Right, always.',
  sometimes: 'Right, sometimes.',
  never: 'Never in that order.',
  unknown: 'Not found, though there may be more orders.',
};

function detailOf({ verdict, order, mistake }: Verdict, { orders }: Explanation): string {
  if (verdict === 'always') return 'No other order is possible.';
  if (!mistake && orders.length === 1) return 'It is the only order that was found, but there may be more.';
  if (!mistake) return `That is order ${order + 1} of the ${orders.length} found.`;
  const said = mistake.predicted === undefined ? 'you stopped' : `you said “${mistake.predicted}”`;
  const truth = mistake.actual === undefined ? 'the output has ended' : `Node prints “${mistake.actual}”`;
  return `At output line ${mistake.line + 1} ${said}, but ${orders.length > 1 ? `in the closest order (${order + 1}) ` : ''}${truth}.`;
}

type AnswerProps = { data: OrderData; prediction: string[]; onShow: (position: StepPosition, line: number) => void };

export function Answer({ data, prediction, onShow }: AnswerProps) {
  const { explanation } = data;
  const result = checkPrediction(explanation, prediction, (site) => formatSite(site, data));
  const { mistake, order } = result;
  const { trace, stdout } = explanation.orders[order]!;
  const printed = trace.output.filter(({ stream }) => stream === 'stdout');
  const lines = stdout.map((text, at) => ({ text, step: printed[at]?.step ?? 0 })).filter(({ text }) => text.trim());
  return (
    <>
      <div class={mistake ? 'result wrong' : 'result right'}>
        <h3>
          <Icon name={mistake ? 'wrong' : 'right'} />{' '}
          {!mistake && explanation.orders.length === 1 && !explanation.complete ? 'Right.' : TITLES[result.verdict]}
        </h3>
        <p>{detailOf(result, explanation)}</p>
        {mistake?.rule && (
          <p>
            <b>The rule:</b> {mistake.rule}
          </p>
        )}
      </div>
      <h3 class="label">What Node prints, and why. Pick a line to see its step.</h3>
      <ol class="cards">
        {lines.map(({ text, step }, index) => (
          <li key={index}>
            <button
              type="button"
              class={index === mistake?.line ? 'missed' : ''}
              onClick={() => onShow({ order, step }, index)}
            >
              <span class="muted">{index + 1}</span>
              <span>
                <code>{text}</code> {index === mistake?.line && <span class="tag">first difference</span>}
                {step !== lines[index - 1]?.step && (
                  <span class="rule small muted">{trace.texts[trace.steps[step]?.why ?? -1]}</span>
                )}
              </span>
            </button>
          </li>
        ))}
      </ol>
    </>
  );
}
