import { formatPlace } from '../../model/format.ts';
import type { Finding, Place } from '../../model/finding.ts';
import { CodeLine, highlight } from '../shared/code.tsx';
import { covers } from './data.ts';
import { ownerOf } from './owner.ts';

const FRAMES_AT_FIRST = 3;

type Props = { finding: Finding; cwd: string };

/** The application's own line comes first, since that is the one its author can change. */
export function SourceLines({ finding: { caller, culprit, excerpts = [], kind }, cwd }: Props) {
  const blamed = [
    { place: caller, note: 'called here' },
    { place: culprit, note: kind === 'pool' ? 'submitted here' : 'time went here' },
  ];
  return blamed.map(({ place, note }) => {
    if (!place) return null;
    const excerpt = excerpts.find((each) => covers(each, place));
    return (
      <figure class="excerpt" key={note}>
        <figcaption class="mono">
          <b>{formatPlace(place, cwd)}</b> <span class="muted">{place.function}</span>
        </figcaption>
        {excerpt ? (
          highlight(excerpt.lines).map((tokens, index) => {
            const number = excerpt.firstLine + index;
            return (
              <CodeLine key={number} number={number} tokens={tokens} mark={number === place.line ? 'here' : ''}>
                {number === place.line && note}
              </CodeLine>
            );
          })
        ) : (
          <p class="muted small">The recording holds no source for this line.</p>
        )}
      </figure>
    );
  });
}

export function Stack({ finding: { stack }, cwd }: Props) {
  const list = (places: Place[]) => (
    <ol class="stack mono">
      {places.map((place, index) => (
        <li key={index} class={ownerOf(place)}>
          {place.function || '(anonymous)'} <span class="muted">{place.file && formatPlace(place, cwd)}</span>
        </li>
      ))}
    </ol>
  );
  if (stack.length <= FRAMES_AT_FIRST + 1) return list(stack);
  return (
    <>
      {list(stack.slice(0, FRAMES_AT_FIRST))}
      <details>
        <summary class="small muted">{stack.length - FRAMES_AT_FIRST} more frames</summary>
        {list(stack.slice(FRAMES_AT_FIRST))}
      </details>
    </>
  );
}
