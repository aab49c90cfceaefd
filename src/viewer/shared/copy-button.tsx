import { useState } from 'preact/hooks';
import { Icon } from './icon.tsx';

export function CopyButton({ text }: { text: string }) {
  const [label, setLabel] = useState('Copy');
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setLabel('Copied');
    } catch {
      setLabel('Not allowed: select the text instead');
    }
  };
  return (
    <button type="button" aria-live="polite" onClick={() => void copy()} onBlur={() => setLabel('Copy')}>
      <Icon name={label === 'Copied' ? 'right' : 'copy'} /> {label}
    </button>
  );
}
