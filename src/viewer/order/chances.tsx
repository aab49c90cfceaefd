import type { StepState } from './moment.ts';

const MOST_DECISIONS = 3;

/** What chance decided on the way to this step. */
export function Chances({ moment: { trace, index } }: { moment: StepState }) {
  const decisions = trace.decisions.filter(({ step }) => step === index).slice(0, MOST_DECISIONS);
  if (decisions.length === 0) return null;
  return (
    <div class="chances">
      <h2 class="label">Left to chance</h2>
      {decisions.map(({ question, answer }, at) => (
        <p key={at} class="small">
          {question} <b>{answer}</b>
        </p>
      ))}
    </div>
  );
}
