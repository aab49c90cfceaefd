import type { ComponentChildren } from 'preact';
import { IconButton } from './icon.tsx';
import { RingGlyph } from './ring.tsx';

function switchTheme(): void {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
}

export function Masthead({ page, facts, children }: { page: string; facts: string[]; children?: ComponentChildren }) {
  return (
    <header class="masthead">
      <p class="brand">
        <RingGlyph phase="poll" />
        <b>loopscope</b> {page}
      </p>
      {children}
      <ul class="facts">
        {facts.map((fact) => (
          <li key={fact}>{fact}</li>
        ))}
      </ul>
      <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
    </header>
  );
}
