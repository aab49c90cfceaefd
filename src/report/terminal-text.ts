import { styleText } from 'node:util';

export type Paint = (style: Parameters<typeof styleText>[0], text: string) => string;

/** Colours only where the stream and the environment want them. */
export function painterFor(stream: NodeJS.WriteStream): Paint {
  // Node 20 ignores the stream when given several styles, so it is asked once, about one.
  const hasColours = styleText('red', ' ', { stream }) !== ' ';
  return (style, text) => (hasColours ? styleText(style, text, { validateStream: false }) : text);
}
