import { plural } from '../../model/format.ts';
import { latencyText } from '../../model/latency.ts';
import type { OrderState } from './state.ts';
import { scriptName } from './words.ts';

/** While the reader predicts, neither the title nor the facts may tell how many orders there are. */
export function titleOf({ data, isPredicting }: OrderState): string {
  const { orders, complete } = data.explanation;
  if (data.race) return data.race.title;
  if (isPredicting) return `What does ${scriptName(data)} print?`;
  if (orders.every(({ problem }) => problem)) return `${scriptName(data)} did not run to its end`;
  if (complete && orders.length === 1) return `${scriptName(data)} always prints in one order`;
  return `${scriptName(data)} can print in ${complete ? '' : 'at least '}${plural(orders.length, 'order')}`;
}

export function factsOf({ data: { explanation, race }, isPredicting }: OrderState): string[] {
  const { nodeVersion, schedules, stallMs, latencies = {}, bound } = explanation;
  const node = `Node ${nodeVersion.replace(/^v/, '')}`;
  if (isPredicting || schedules === 0) return [node];
  const io = Object.entries(latencies).map(([kind, range]) => `, and ${kind} in ${latencyText(range)}`);
  const limit = bound ? `there may be more orders: ${bound}` : `assuming no stall over ${stallMs + 1} ms${io.join('')}`;
  return [node, `${plural(schedules, 'schedule')} tried`, ...(race ? [] : [limit])];
}

export function Modes({ state: { canPredict, isPredicting, guess, setPredicting } }: { state: OrderState }) {
  if (!canPredict) return null;
  return (
    <div class="modes push" role="group" aria-label="Mode">
      <button type="button" aria-pressed={isPredicting} onClick={() => setPredicting(true)}>
        {guess.lines.length > 0 ? 'My prediction' : 'Predict first'}
      </button>
      <button type="button" aria-pressed={!isPredicting} onClick={() => setPredicting(false)}>
        Step through
      </button>
    </div>
  );
}
