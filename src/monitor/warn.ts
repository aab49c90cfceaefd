import { messageOf } from '../model/errors.ts';
import { printable } from '../model/format.ts';
import { writeNow } from './output/standard-stream.ts';

const MAX_WARNINGS = 20;
const said = new Set<string>();

/** Says once that the monitor has a problem. */
export function warn(code: `LOOPSCOPE_${string}`, message: string): void {
  if (said.has(message) || said.size >= MAX_WARNINGS) return;
  said.add(message);
  say(`${message} [${code}]`);
}

let print = (line: string): unknown => writeNow(2, Buffer.from(`${line}\n`));

/** For the watchdog, whose lines wait their turn. Elsewhere a line that stderr has no room for is lost. */
export function printThrough(printer: (line: string) => void): void {
  print = printer;
}

/** Never throws or waits, and leaves the host's streams alone. */
export function say(line: string): void {
  print(`loopscope: ${printable(line)}`);
}

export function warnOfFault(error: unknown): void {
  // The host has used up its descriptors, which is no fault of the monitor's, and passes.
  if ((error as NodeJS.ErrnoException | null)?.code === 'EMFILE') return;
  warn('LOOPSCOPE_INTERNAL', `The monitor hit a fault and carried on (${messageOf(error)}). Please report it.`);
}

/** A fault in the monitor must not reach the application. */
export function guarded<Args extends unknown[]>(action: (...args: Args) => void): (...args: Args) => void {
  return (...args) => {
    try {
      action(...args);
    } catch (error) {
      warnOfFault(error);
    }
  };
}
