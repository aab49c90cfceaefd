import type { ComponentChildren } from 'preact';
import { type ParsedToken, parse } from 'sugar-high/core';
import { tokenize } from 'sugar-high/lang/typescript';

export type Tokens = readonly ParsedToken[];

/** The tokens of each line. A line that the highlighter does not give back exactly stays plain. */
export function highlight(lines: readonly string[]): Tokens[] {
  const parsed = parse(lines.join('\n'), { tokenize, jsx: false }).lines;
  return lines.map((value, index) =>
    parsed[index]?.value === value ? parsed[index].tokens : [{ type: 'identifier', value }],
  );
}

const STYLED = new Set(['keyword', 'string', 'comment', 'class']);

type CodeLineProps = { number: number; tokens: Tokens; mark?: string; children?: ComponentChildren };

/** One line of source. `children` is a note on a marked line, so the mark does not depend on colour. */
export function CodeLine({ number, tokens, mark = '', children }: CodeLineProps) {
  return (
    <div class={`line ${mark}`}>
      <span class="number">{number}</span>
      <span class="text">
        <code>{tokens.map(({ type, value }) => (STYLED.has(type) ? <span class={type}>{value}</span> : value))}</code>
        {children && <span class="note">{children}</span>}
      </span>
    </div>
  );
}
