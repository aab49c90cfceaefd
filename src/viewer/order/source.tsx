import { Fragment } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { shortPath } from '../../model/format.ts';
import { CodeLine, highlight } from '../shared/code.tsx';
import type { OrderData } from './data.ts';
import { marksIn, runningSite } from './marks.ts';
import type { StepState } from './moment.ts';

const LINES_AHEAD_PIXELS = 40;

/** Follows the running line from file to file. Without a `moment` it only shows the source. */
export function Source({ data, moment }: { data: OrderData; moment?: StepState }) {
  const files = useMemo(() => [...new Set(data.excerpts.map(({ file }) => file))], [data]);
  const [choice, setChoice] = useState<{ file: string; moment: StepState | undefined }>();
  const site = moment && runningSite(moment);
  const lastFile = useRef(files[0] ?? data.explanation.script);
  const file = (choice?.moment === moment ? choice?.file : undefined) ?? site?.file ?? lastFile.current;
  lastFile.current = file;
  // Preact skips a line whose element is the same object as before, so a step redraws only the marked lines.
  const excerpts = useMemo(
    () =>
      data.excerpts
        .filter((excerpt) => excerpt.file === file)
        .map(({ firstLine, lines }) =>
          highlight(lines).map((tokens, index) => {
            const number = firstLine + index;
            return { number, tokens, plain: <CodeLine key={number} number={number} tokens={tokens} /> };
          }),
        ),
    [file, data.excerpts],
  );
  const marks = moment && marksIn(file, moment);
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = scroller.current!;
    const line = box.querySelector<HTMLElement>('.here');
    if (!line) return;
    const top = line.offsetTop - box.scrollTop;
    if (top < 0 || top + line.offsetHeight + LINES_AHEAD_PIXELS > box.clientHeight)
      box.scrollTop = line.offsetTop - box.clientHeight / 3;
  }, [site, file]);

  return (
    <section class="panel source" aria-label="Source">
      {files.length > 1 ? (
        <select
          aria-label="File"
          value={file}
          onChange={({ currentTarget }) => setChoice({ file: currentTarget.value, moment })}
        >
          {[...new Set([...files, file])].map((each) => (
            <option key={each} value={each}>
              {shortPath(each, data.cwd)}
            </option>
          ))}
        </select>
      ) : (
        <h2 class="label">{shortPath(file, data.cwd)}</h2>
      )}
      <div class="scroller" ref={scroller} tabIndex={0} role="group" aria-label="Source lines">
        {excerpts.length === 0 && <p class="muted gap">This file could not be read when the page was written.</p>}
        {excerpts.map((lines, at) => (
          <Fragment key={`${file}:${at}`}>
            {at > 0 && <p class="muted gap">…</p>}
            {lines.map(({ number, tokens, plain }) => {
              const mark = marks?.get(number);
              if (!mark) return plain;
              return (
                <CodeLine key={number} number={number} tokens={tokens} mark={mark.kind}>
                  {mark.note}
                </CodeLine>
              );
            })}
          </Fragment>
        ))}
      </div>
    </section>
  );
}
