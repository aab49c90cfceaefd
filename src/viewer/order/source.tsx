import { Fragment } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { shortPath } from '../../model/format.ts';
import type { ItemKind, Site } from '../../model/trace.ts';
import { CodeLine, highlight } from '../shared/code.tsx';
import type { OrderData } from './data.ts';
import type { Moment } from './moment.ts';

const LINES_AHEAD_PIXELS = 40;
const QUEUES: Partial<Record<ItemKind, string>> = {
  tick: '+ tick',
  microtask: '+ microtask',
  timer: '+ timer',
  immediate: '+ immediate',
  pool: '+ pool job',
  kernel: '+ kernel I/O',
  message: '+ message',
  pending: '+ pending',
  close: '+ close',
};

/** A callback that neither prints nor schedules leaves no stack, and is shown at the line that scheduled it. */
const runningSite = ({ stoppedAt, stack, running, trace }: Moment): Site | undefined =>
  stoppedAt ?? stack[0] ?? trace.sites[running?.site ?? -1];

/** What the step did on each line of `file`. */
function notesIn(file: string, moment: Moment): Map<number, Set<string>> {
  const notes = new Map<number, Set<string>>();
  const add = (site: Site | undefined, note: string | undefined) => {
    if (site?.file === file && note) notes.set(site.line, (notes.get(site.line) ?? new Set<string>()).add(note));
  };
  const { sites } = moment.trace;
  if (moment.stoppedAt) add(moment.stoppedAt, 'stopped here');
  else if (moment.stack.length === 0) add(runningSite(moment), 'scheduled it');
  for (const line of moment.printed) add(sites[line.site ?? -1], 'prints');
  for (const item of moment.queued) add(sites[item.site ?? -1], QUEUES[item.kind]);
  return notes;
}

/** Follows the running line from file to file. Without a `moment` it only shows the source. */
export function Source({ data, moment }: { data: OrderData; moment?: Moment }) {
  const files = useMemo(() => [...new Set(data.excerpts.map(({ file }) => file))], [data]);
  const [choice, setChoice] = useState<{ file: string; moment: Moment | undefined }>();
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
    [file],
  );
  const notes = moment ? notesIn(file, moment) : undefined;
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
              const isRunning = site?.file === file && site.line === number;
              const note = notes?.get(number);
              if (!isRunning && !note) return plain;
              return (
                <CodeLine key={number} number={number} tokens={tokens} mark={isRunning ? 'here' : 'ran'}>
                  {note ? [...note].join(', ') : 'running'}
                </CodeLine>
              );
            })}
          </Fragment>
        ))}
      </div>
    </section>
  );
}
