import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Moment } from './moment.ts';

const MOST_LINES = 60;

export function Output({ moment: { trace, index, outputCount }, title }: { moment: Moment; title: string }) {
  const first = Math.max(0, outputCount - MOST_LINES);
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    scroller.current!.scrollTop = scroller.current!.scrollHeight;
  }, [trace, outputCount]);
  return (
    <section class="panel output" aria-labelledby="output">
      <h2 id="output" class="label">
        {title}
      </h2>
      <div class="scroller" ref={scroller} tabIndex={0} role="group" aria-label="Output lines">
        {outputCount === 0 && <p class="muted gap">Nothing yet.</p>}
        {first > 0 && <p class="muted gap">Step back to see {first.toLocaleString('en')} earlier lines.</p>}
        {trace.output.slice(first, outputCount).map(({ step, stream, text }, at) => (
          <div key={first + at} class={step === index ? 'line here' : 'line'}>
            <span class="number">{first + at + 1}</span>
            <span class="text">
              <code>{text}</code>
              {stream === 'stderr' && <span class="note">stderr</span>}
            </span>
          </div>
        ))}
      </div>
    </section>
  );
}
