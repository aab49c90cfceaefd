const PATHS = {
  first: 'M4 3v10M12 3 7 8l5 5',
  back: 'M10.5 3l-5 5 5 5',
  forward: 'M5.5 3l5 5-5 5',
  last: 'M12 3v10M4 3l5 5-5 5',
  up: 'M3 10.5l5-5 5 5',
  down: 'M3 5.5l5 5 5-5',
  play: 'M4.5 3v10l8-5z',
  pause: 'M5 3v10M11 3v10',
  plus: 'M3 8h10M8 3v10',
  minus: 'M3 8h10',
  save: 'M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10',
  copy: 'M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1',
  undo: 'M3 3v4h4M3.3 7A5 5 0 1 1 4 11.5',
  flag: 'M4 14V2.5M4 3h8.5l-2 3 2 3H4',
  fork: 'M4 2v12M4 11c0-4 8-2 8-6V2',
  right: 'M3 8.5 6.5 12 13 4.5',
  wrong: 'M4 4l8 8M12 4l-8 8',
  theme: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M10 3v10M12 4v8',
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

type IconButtonProps = { icon: keyof typeof PATHS; label: string; onClick: () => void; disabled?: boolean };

/** `aria-disabled` keeps the keyboard's place when the button has just been used up. */
export function IconButton({ icon, label, onClick, disabled = false }: IconButtonProps) {
  return (
    <button
      type="button"
      class="square"
      aria-label={label}
      title={label}
      aria-disabled={disabled}
      onClick={disabled ? undefined : onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
