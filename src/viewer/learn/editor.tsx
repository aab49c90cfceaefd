import { closeBrackets, closeBracketsKeymap } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap, isolateHistory } from '@codemirror/commands';
import { typescriptLanguage } from '@codemirror/lang-javascript';
import { bracketMatching, indentOnInput, syntaxHighlighting } from '@codemirror/language';
import { StateEffect, StateField, type Text } from '@codemirror/state';
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers } from '@codemirror/view';
import { tagHighlighter, tags } from '@lezer/highlight';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Mark } from '../order/marks.ts';

const setMarks = StateEffect.define<Map<number, Mark>>();

function decorationsOf(marks: Map<number, Mark>, text: Text): DecorationSet {
  const lines = [...marks].filter(([line]) => line >= 1);
  const ranges = lines.map(([line, { kind, note }]) =>
    // A missing bracket is found past the last line.
    Decoration.line({ class: kind, attributes: { 'data-note': note } }).range(
      text.line(Math.min(line, text.lines)).from,
    ),
  );
  return Decoration.set(ranges, true);
}

/** Marks stay with their lines while the text is edited, until the next result replaces them. */
const markedLines = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marked, { effects, changes, newDoc }) {
    const effect = effects.find((each) => each.is(setMarks));
    return effect ? decorationsOf(effect.value, newDoc) : marked.map(changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});

// Tab is left to the browser, so that the keyboard can leave the editor.
const EXTENSIONS = [
  lineNumbers(),
  history(),
  closeBrackets(),
  bracketMatching(),
  indentOnInput(),
  typescriptLanguage,
  // The classes of the Order page's own listing.
  syntaxHighlighting(
    tagHighlighter([
      { tag: tags.keyword, class: 'keyword' },
      { tag: [tags.string, tags.regexp], class: 'string' },
      { tag: tags.comment, class: 'comment' },
      { tag: [tags.number, tags.className, tags.typeName], class: 'class' },
    ]),
  ),
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ 'aria-label': 'Script', tabindex: '0' }),
  markedLines,
];

type EditorProps = { source: string; marks: Map<number, Mark>; onEdit: (source: string) => void };

export function Editor({ source, marks, onEdit }: EditorProps) {
  const box = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const latest = useRef({ source, onEdit });
  latest.current = { source, onEdit };

  useLayoutEffect(() => {
    const report = EditorView.updateListener.of(({ transactions, state }) => {
      const isByReader = transactions.some((each) => each.docChanged && !each.isUserEvent('replace'));
      if (isByReader) latest.current.onEdit(state.doc.toString());
    });
    const view = new EditorView({ doc: source, extensions: [EXTENSIONS, report], parent: box.current! });
    editor.current = view;
    return () => view.destroy();
  }, []);

  // Text from elsewhere, such as a saved file or a solution, is one change that Undo takes back.
  useLayoutEffect(() => {
    const view = editor.current!;
    if (view.state.doc.toString() === source) return;
    const changes = { from: 0, to: view.state.doc.length, insert: source };
    view.dispatch({ changes, userEvent: 'replace', annotations: isolateHistory.of('full') });
  }, [source]);

  useLayoutEffect(() => {
    const view = editor.current!;
    view.dispatch({ effects: setMarks.of(marks) });
    const [line] = [...marks].find(([, { kind }]) => kind !== 'ran') ?? [];
    if (!line || view.hasFocus) return;
    // CodeMirror's own scrolling would move the page too, away from the controls.
    const { scrollDOM: scroller, state } = view;
    const { top, bottom } = view.lineBlockAt(state.doc.line(Math.min(line, state.doc.lines)).from);
    if (top < scroller.scrollTop || bottom > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top - scroller.clientHeight / 3;
    }
  }, [marks]);

  return <div class="editor" ref={box} />;
}
