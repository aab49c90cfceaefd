import { InvalidArgumentError } from 'commander';

/** Parses the value of an option. */
export const numberIn =
  (least: number, most: number, isWhole = true) =>
  (text: string) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (value >= least && value <= most && (!isWhole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${isWhole ? 'whole ' : ''}number from ${least} to ${most}.`);
  };
