import { useLayoutEffect, useRef } from 'preact/hooks';
import type { OutputLine } from '../../model/trace.ts';
import type { StepState } from './moment.ts';

const MOST_LINES = 60;

type OutputProps = {
  moment: StepState;
  title: string;
  /** With this, the lines that are still to come are listed too, and each leads to its step. */
  onPickLater?: (step: number) => void;
};

function Line({ number, line, mark }: { number: number; line: Pick<OutputLine, 'text' | 'stream'>; mark: string }) {
  return (
    <span class={`line ${mark}`}>
      <span class="number">{number}</span>
      <span class="text">
        <code>{line.text}</code>
        {line.stream === 'stderr' && <span class="note">stderr</span>}
      </span>
    </span>
  );
}

export function Output({ moment: { trace, index, outputCount, unfinished }, title, onPickLater }: OutputProps) {
  const first = Math.max(0, outputCount - MOST_LINES);
  const later = onPickLater ? trace.output.slice(outputCount, outputCount + MOST_LINES) : [];
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = scroller.current!;
    const last = [...box.querySelectorAll<HTMLElement>(':scope > .line')].at(-1);
    // The newest line stays in sight, with room below it for the next two.
    box.scrollTop = last ? last.offsetTop + last.offsetHeight * (later.length > 0 ? 3 : 2) - box.clientHeight : 0;
  }, [trace, index]);
  return (
    <section class="panel output" aria-labelledby="output">
      <h2 id="output" class="label">
        {title}
      </h2>
      <div class="scroller" ref={scroller} tabIndex={0} role="group" aria-label="Output lines">
        {outputCount + unfinished.length === 0 && <p class="muted gap">Nothing yet.</p>}
        {first > 0 && <p class="muted gap">Step back to see {first.toLocaleString('en')} earlier lines.</p>}
        {trace.output.slice(first, outputCount).map((line, at) => (
          <Line key={first + at} number={first + at + 1} line={line} mark={line.step === index ? 'here' : ''} />
        ))}
        {unfinished.map((line, at) => (
          <Line key={line.stream} number={outputCount + at + 1} line={line} mark={line.step === index ? 'here' : ''} />
        ))}
        {later.length > 0 && <p class="muted gap small to-come">Still to come</p>}
        {later.map((line, at) => (
          <button
            type="button"
            key={outputCount + at}
            class="later"
            tabIndex={-1}
            title="Go to its step"
            onClick={() => onPickLater!(line.step)}
          >
            <Line number={outputCount + at + 1} line={line} mark="" />
          </button>
        ))}
      </div>
    </section>
  );
}
