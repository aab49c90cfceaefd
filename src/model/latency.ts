/** `95 ms`, or `0 to 1 ms`. */
export const latencyText = ({ minMs, maxMs }: { minMs: number; maxMs: number }): string =>
  `${minMs === maxMs ? '' : `${minMs} to `}${maxMs} ms`;
