import { InvalidArgumentError } from 'commander';

/** A parser for an option that is a length of time. */
export const secondsUpTo =
  (max: number) =>
  (text: string): number => {
    const seconds = Number(text);
    if (!(seconds > 0 && seconds <= max)) throw new InvalidArgumentError(`Give seconds, above 0 and up to ${max}`);
    return seconds;
  };
