import createSpinner, { type Spinner } from 'yocto-spinner';
import { plural } from '../model/format.ts';
import type { VirtualResult } from './events.ts';

const LOG_PERIOD_MS = 10_000;

/** A spinner on a terminal. In a log, a line every few seconds. */
export class SuiteProgress {
  readonly #spinner: Spinner | undefined;
  readonly #timer: NodeJS.Timeout | undefined;
  #step = { name: 'starting', done: 0, total: 0 };
  readonly #racing = new Set<object>();

  constructor() {
    if (process.stderr.isTTY) this.#spinner = createSpinner({ handleSignals: false }).start();
    else this.#timer = setInterval(() => console.error(this.#text), LOG_PERIOD_MS);
  }

  get #text(): string {
    const { name, done, total } = this.#step;
    return `loopscope: ${name}, ${done} of ${plural(total, 'test')}; ${plural(this.#racing.size, 'possible race')} so far`;
  }

  step(name: string, total: number): void {
    this.#step = { name, done: 0, total };
    this.#show();
  }

  add(test: object, result: VirtualResult): void {
    this.#step.done = Math.min(this.#step.total, this.#step.done + 1);
    if (result.kind === 'race') this.#racing.add(test);
    this.#show();
  }

  #show(): void {
    if (this.#spinner) this.#spinner.text = this.#text;
  }

  stop(): void {
    this.#spinner?.stop();
    clearInterval(this.#timer);
  }
}
