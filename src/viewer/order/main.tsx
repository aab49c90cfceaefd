import { useState } from 'preact/hooks';
import { plural } from '../../model/format.ts';
import { Masthead } from '../shared/masthead.tsx';
import { mount } from '../shared/mount.tsx';
import type { OrderData } from './data.ts';
import { Predict } from './predict.tsx';
import { type Position, Stepper } from './stepper.tsx';
import { scriptName } from './words.ts';
import './order.css';

function titleOf(data: OrderData): string {
  const { orders, complete } = data.explanation;
  if (data.race) return data.race.title;
  if (orders.every(({ problem }) => problem)) return `${scriptName(data)} did not run to its end`;
  if (complete && orders.length === 1) return `${scriptName(data)} always prints in one order`;
  return `${scriptName(data)} can print in ${complete ? '' : 'at least '}${plural(orders.length, 'order')}`;
}

function factsOf({ explanation: { nodeVersion, schedules, stallMs, bound }, race }: OrderData): string[] {
  const limit = bound ? `search cut short: ${bound}` : `assuming no stall over ${stallMs + 1} ms`;
  return [`Node ${nodeVersion.replace(/^v/, '')}`, `${plural(schedules, 'schedule')} tried`, ...(race ? [] : [limit])];
}

function OrderPage({ data }: { data: OrderData }) {
  const canPredict = !data.race && data.explanation.orders.some(({ stdout }) => stdout.some((line) => line.trim()));
  const [isPredicting, setIsPredicting] = useState(canPredict && location.hash === '#predict');
  const [position, setPosition] = useState<Position>({ order: 0, step: 0 });

  function show(wanted: Position) {
    setPosition(wanted);
    setIsPredicting(false);
  }

  return (
    <>
      <Masthead page="Order" facts={factsOf(data)} />
      <main>
        <div class="row title">
          <h1>{titleOf(data)}</h1>
          {canPredict && (
            <div class="modes push" role="group" aria-label="Mode">
              <button type="button" aria-pressed={!isPredicting} onClick={() => setIsPredicting(false)}>
                Step through
              </button>
              <button type="button" aria-pressed={isPredicting} onClick={() => setIsPredicting(true)}>
                Predict first
              </button>
            </div>
          )}
        </div>
        {data.race && (
          <div class="story">
            <p>{data.race.story}</p>
            <p>
              <span class="muted">Replay it with</span> <code>LOOPSCOPE_REPLAY={data.race.replay}</code>
            </p>
          </div>
        )}
        {isPredicting ? (
          <Predict data={data} onShow={show} />
        ) : (
          <Stepper data={data} position={position} onMove={setPosition} />
        )}
      </main>
    </>
  );
}

mount((data: OrderData) => {
  document.title = `${data.race?.title ?? `Order of ${scriptName(data)}`} · loopscope`;
  return <OrderPage data={data} />;
});
