import { currentLoop } from '../host/active-run.ts';
import { Check } from '../loop/immediates.ts';
import type { Loop } from '../loop/loop.ts';
import { Timer } from '../loop/timers.ts';

export type TimerCallback = (...args: unknown[]) => void;

/** Marks a virtual timer or immediate, whichever copy of this module made it. */
export const CANCEL = Symbol.for('loopscope.cancel');

export const timersById = (): Map<string, Timeout> => new Map();

/** A library that has kept a timer from an earlier run is using it again. */
function moveToCurrentRun(timer: Timeout): void {
  const loop = currentLoop();
  if (!loop) return;
  timer.loop.timers.clear(timer);
  Object.assign(timer, { loop, id: loop.nextOperationId(), key: 0, chain: 0, children: 0 });
}

/** What `setTimeout` and `setInterval` return. The underscored names are Node's, which libraries read. */
export class Timeout extends Timer {
  declare callback: TimerCallback | null;
  declare readonly args: unknown[] | undefined;
  declare _repeat: number | null;

  static {
    // Most timers do without a field of their own for this. Naming the class here would make the bundler rename it.
    this.prototype._repeat = null;
  }

  constructor(loop: Loop, callback: TimerCallback, ms: number, args: unknown[] | undefined, repeats: boolean) {
    super(loop, Math.trunc(ms), true);
    this.callback = callback;
    if (args) this.args = args;
    if (repeats) Object.assign(this, { _repeat: ms, site: this.site ?? loop.captureHandleSite?.() });
    loop.timers.start(this);
  }

  get repeats(): boolean {
    return Boolean(this._repeat);
  }

  get code(): string {
    return 'timer';
  }

  override get label(): string {
    return `${this.repeats ? 'setInterval' : 'setTimeout'} ${this.ms} ms`;
  }

  run(): void {
    try {
      if (this.args) this.callback?.(...this.args);
      else this.callback?.();
    } finally {
      if (this._repeat) this.ms = Math.trunc(this._repeat);
      this.loop.timers.fired(this);
    }
  }

  refresh(): this {
    if (this.loop.hasStopped) moveToCurrentRun(this);
    if (this.callback) this.loop.timers.start(this);
    return this;
  }

  ref(): this {
    if (this.loop.hasStopped && this.active) this.refresh();
    this.loop.timers.setReferenced(this, true);
    return this;
  }

  unref(): this {
    if (this.referenced) this.loop.timers.setReferenced(this, false);
    return this;
  }

  hasRef(): boolean {
    return this.referenced;
  }

  close(): this {
    this[CANCEL]();
    return this;
  }

  [CANCEL](kind = 'timer'): void {
    if (kind !== 'timer') return;
    this.callback = null;
    this.loop.timers.clear(this);
  }

  [Symbol.dispose](): void {
    this[CANCEL]();
  }

  [Symbol.toPrimitive](): number {
    this.loop.local(timersById).set(String(this.asyncId), this);
    return this.asyncId;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Timeout { _idleTimeout: ${this._idleTimeout}, _repeat: ${this._repeat}, _destroyed: ${this._destroyed} }`;
  }

  get _idleTimeout(): number {
    return this.callback ? this.ms : -1;
  }

  set _idleTimeout(ms: number) {
    if (ms < 0) this[CANCEL]();
    else this.ms = Math.trunc(ms);
  }

  get _idleStart(): number {
    return this.loop.clock.timeOf(this) - this.ms;
  }

  get _destroyed(): boolean {
    return !this.active;
  }

  get _onTimeout(): TimerCallback | null {
    return this.callback;
  }

  /** A reference to Node's own `clearTimeout` clears a timer by setting this to null. */
  set _onTimeout(callback: TimerCallback | null) {
    if (callback) this.callback = callback;
    else this[CANCEL]();
  }
}

/** What `setImmediate` returns. */
export class Immediate extends Check {
  readonly callback: TimerCallback;
  readonly args: unknown[];

  constructor(loop: Loop, callback: TimerCallback, args: unknown[]) {
    super(loop);
    this.callback = callback;
    this.args = args;
    loop.immediates.add(this);
  }

  get code(): string {
    return 'setImmediate';
  }

  run(): void {
    this.callback(...this.args);
  }

  ref(): this {
    this.loop.immediates.setReferenced(this, true);
    return this;
  }

  unref(): this {
    this.loop.immediates.setReferenced(this, false);
    return this;
  }

  hasRef(): boolean {
    return this.referenced;
  }

  [CANCEL](kind = 'immediate'): void {
    if (kind === 'immediate') this.loop.immediates.clear(this);
  }

  [Symbol.dispose](): void {
    this[CANCEL]();
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Immediate { _destroyed: ${this._destroyed} }`;
  }

  get _destroyed(): boolean {
    return !this.active;
  }
}
