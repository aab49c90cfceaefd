import { useLayoutEffect } from 'preact/hooks';
import { CopyButton } from '../shared/copy-button.tsx';
import { Masthead } from '../shared/masthead.tsx';
import { mount } from '../shared/mount.tsx';
import type { OrderData, Race } from './data.ts';
import { factsOf, Modes, titleOf } from './heading.tsx';
import { Predict } from './predict.tsx';
import { Source } from './source.tsx';
import { useOrderState } from './state.ts';
import { Stepper } from './stepper.tsx';
import { scriptName } from './words.ts';
import './order.css';

const asksToPredict = () => location.hash === '#predict';

function Story({ race: { story, replay, command = `LOOPSCOPE_REPLAY=${replay}` } }: { race: Race }) {
  return (
    <div class="story">
      <p>{story}</p>
      <p class="row">
        <span class="muted">Replay it with</span> <code>{command}</code> <CopyButton text={command} />
      </p>
    </div>
  );
}

function OrderPage({ data }: { data: OrderData }) {
  const state = useOrderState(data, asksToPredict());
  // The mode is in the address, so that the browser's Back button returns from a step to the prediction.
  useLayoutEffect(() => {
    if (state.canPredict && state.isPredicting !== asksToPredict())
      location.hash = state.isPredicting ? 'predict' : 'steps';
  }, [state.isPredicting]);
  useLayoutEffect(() => addEventListener('hashchange', () => state.setPredicting(asksToPredict())), []);
  const source = <Source data={state.data} moment={state.moment} />;

  return (
    <>
      <Masthead page="Order" facts={factsOf(state)} />
      <main>
        <div class="row title">
          <h1>{titleOf(state)}</h1>
          <Modes state={state} />
        </div>
        {data.race && <Story race={data.race} />}
        {state.isPredicting ? (
          <div class="predict">
            {source}
            <Predict state={state} />
          </div>
        ) : (
          <Stepper state={state}>{source}</Stepper>
        )}
      </main>
    </>
  );
}

mount((data: OrderData) => {
  document.title = `${data.race?.title ?? `Order of ${scriptName(data)}`} · loopscope`;
  return <OrderPage data={data} />;
});
