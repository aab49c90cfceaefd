import { real } from '../node/real.ts';

const TERMINAL_PERIOD_MS = 100;
const LOG_PERIOD_MS = 5000;
const CLEAR_LINE = '\r\x1b[K';

/** One line on stderr. On a terminal it is rewritten in place; in a log a new one comes every few seconds. */
export class ProgressLine {
  readonly #isOn: boolean;
  readonly #isTerminal = Boolean(process.stderr.isTTY);
  #shownAt = real.performanceNow();
  #isDirty = false;

  constructor(wanted: boolean | undefined) {
    this.#isOn = wanted ?? this.#isTerminal;
  }

  show(text: () => string): void {
    const now = real.performanceNow();
    if (!this.#isOn || now - this.#shownAt < (this.#isTerminal ? TERMINAL_PERIOD_MS : LOG_PERIOD_MS)) return;
    this.#shownAt = now;
    this.#isDirty = this.#isTerminal;
    const line = `loopscope: ${text()}`;
    process.stderr.write(
      this.#isTerminal ? CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1) : `${line}\n`,
    );
  }

  clear(): void {
    if (this.#isDirty) process.stderr.write(CLEAR_LINE);
    this.#isDirty = false;
  }

  /** `isWarning` has it written even when progress is off. */
  conclude(text: string, isWarning: boolean): void {
    this.clear();
    if (this.#isOn || isWarning) process.stderr.write(`loopscope: ${text}\n`);
  }
}
