import { Table } from '../../model/table.ts';
import type { Decision, Item, ItemKind, Note, OutputLine, Site, Step, Trace } from '../../model/trace.ts';
import { IoOperation } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { type Alternative, type Choice, WAIT } from '../loop/scheduler.ts';
import { Timer } from '../loop/timers.ts';
import { type QueuedJob, type QueueListener, type Stamp, watchQueues } from './queue-watcher.ts';
import { formatMs, whyOperation, whyQueuedJob } from './reasons.ts';
import { captureStack, nameSite, siteOf, type Stack } from './sites.ts';

export const MAX_STEPS = 100_000;
/** This many ticks and microtasks in a row count as starvation, if anything is waiting. Later ones are only counted. */
export const STARVING_JOBS = 1000;
const MAX_NOTES = 200;

interface Entry extends Item {
  readonly index: number;
  readonly sequence: number;
  readonly queuedMs: number;
}

/** Builds the trace of one run. Make it the loop's observer, and tell it of each choice and each line printed. */
export class TraceRecorder implements LoopObserver, QueueListener {
  /** Ticks and microtasks since the last callback. */
  jobsInDrain = 0;
  readonly #loop: Loop;
  readonly #maxSteps: number;
  /** Intervals that Node keeps for itself, such as an HTTP server's check of its connections. */
  readonly #housekeeping = new WeakSet<Operation>();
  readonly #texts = new Table<string>();
  readonly #sites = new Table<Site>();
  readonly #entries: Entry[] = [];
  readonly #waiting = new Map<Operation, Entry>();
  readonly #steps: Step[] = [];
  readonly #output: OutputLine[] = [];
  readonly #notes: Note[] = [];
  readonly #decisions: Decision[] = [];
  #omittedSteps = 0;
  #sequence = 0;
  #current: Entry | undefined;
  #isInCallback = false;
  #isModuleBody = false;
  /** A job of Node's own, which becomes a step only if it prints, or calls code that schedules something. */
  #hiddenJob: QueuedJob | undefined;
  /** The recent callbacks that took time, to blame for a late timer. */
  #slow: { name: string; fromMs: number; toMs: number }[] = [];
  #beganMs = 0;
  #callbackName = '';

  constructor(loop: Loop, maxSteps = MAX_STEPS) {
    this.#maxSteps = maxSteps;
    this.#loop = loop;
    loop.onStop(watchQueues(this));
  }

  get #isFull(): boolean {
    return this.#steps.length >= this.#maxSteps;
  }

  get wantsDetail(): boolean {
    return !this.#isFull && this.jobsInDrain <= STARVING_JOBS;
  }

  /** The line that scheduled the latest step. */
  get currentSite(): Site | undefined {
    return this.#sites.values[this.#current?.site ?? -1];
  }

  siteOf(operation: Operation): Site | undefined {
    return this.#sites.values[this.#waiting.get(operation)?.site ?? -1];
  }

  nameOf(operation: Operation): string | undefined {
    return this.#name(this.#waiting.get(operation));
  }

  stamp(): Stamp {
    return { step: Math.max(0, this.#steps.length - 1), sequence: this.#sequence++ };
  }

  queued(operation: Operation): void {
    if (this.#isFull) return;
    const stack = captureStack();
    if (this.#housekeeping.has(operation)) return;
    if (stack.frames.length > 0) this.#reveal();
    else if (operation instanceof Timer && operation.repeats && operation !== this.#loop.running) {
      this.#housekeeping.add(operation);
      return;
    }
    this.cancelled(operation);
    const entry = this.#addEntry(operation.kind, operation.label, this.#locate(stack), this.stamp());
    if (operation === this.#loop.running) entry.site = this.#current?.site;
    if (operation instanceof Timer) entry.dueMs = this.#loop.clock.timeOf(operation);
    if (operation instanceof IoOperation) entry.io = operation.io;
    this.#waiting.set(operation, entry);
  }

  cancelled(operation: Operation): void {
    const entry = this.#waiting.get(operation);
    if (!entry || this.#isFull) return;
    this.#waiting.delete(operation);
    entry.leftAt = this.stamp().step;
    entry.cleared = true;
  }

  started(operation: Operation, thread: number): void {
    const entry = this.#waiting.get(operation);
    if (!entry || this.#isFull) return;
    entry.thread = thread;
    entry.startedAt = this.#nextStep;
    if (this.#isInCallback) return;
    const waitedMs = this.#loop.clock.now - entry.queuedMs;
    const wait = waitedMs >= 1 ? `waited ${formatMs(waitedMs)}` : 'had to wait';
    const why = entry.io === 'dns' ? 'lookups may use only half of them' : `all ${this.#loop.pool.size} were busy`;
    this.#note('pool-wait', entry.startedAt, `${this.#name(entry)} ${wait} for a pool thread: ${why}.`);
  }

  waited(fromMs: number, endedBy: Operation | undefined): void {
    const { clock, timers } = this.#loop;
    const timer = timers.lists[0]?.head;
    if (!endedBy && timer && this.#housekeeping.has(timer) && timers.referencedCount === 0) return;
    let cause = 'something outside the simulation answered';
    if (endedBy) cause = `${this.#loop.nameOf(endedBy)} was ready`;
    else if (timers.first && clock.timeOf(timers.first) <= clock.now) {
      cause = timer ? `${this.#loop.nameOf(timer)} was due` : 'the time of a cleared timer came';
    }
    const waitedMs = clock.now - fromMs;
    if (waitedMs >= 0.05)
      this.#addStep(`Nothing was ready, so poll slept until ${cause}.`, { waitedMs: round(waitedMs) });
  }

  before(operation: Operation): void {
    this.#isInCallback = true;
    this.#isModuleBody = false;
    this.#hiddenJob = undefined;
    this.jobsInDrain = 0;
    this.#beganMs = this.#loop.clock.now;
    if (this.#housekeeping.has(operation)) return;
    if (this.#isFull) {
      this.#omittedSteps++;
      return;
    }
    const entry =
      this.#waiting.get(operation) ?? this.#addEntry(operation.kind, operation.label, undefined, this.stamp());
    this.#waiting.delete(operation);
    this.#run(entry, whyOperation(this.#loop, operation));
    if (entry.dueMs !== undefined) this.#noteIfLate(entry, entry.dueMs);
    this.#callbackName = this.#name(entry)!;
  }

  after(): void {
    const { now } = this.#loop.clock;
    this.#isInCallback = false;
    this.#hiddenJob = undefined;
    if (now - this.#beganMs >= 0.5) {
      this.#slow = [...this.#slow.slice(-50), { name: this.#callbackName, fromMs: this.#beganMs, toMs: now }];
    }
    this.noteIfStarving();
  }

  /** An ES module's body is about to run, and the steps that loaded it were not recorded. */
  moduleBodyBegins(): void {
    this.#isInCallback = this.#isModuleBody = true;
    this.#callbackName = 'the script';
    this.#hiddenJob = undefined;
    const { phase, iteration } = this.#loop;
    const why = 'This Node reads an ES module through the pool, so its body runs inside a poll phase.';
    if (phase === 'poll') Object.assign(this.#steps[0]!, { phase, iteration, why: this.#texts.indexOf(why) });
  }

  jobQueued(stack: Stack): void {
    if (stack.isDirect && !this.#hiddenJob) this.#locate(stack);
  }

  jobBegins(job: QueuedJob): void {
    if (!this.#loop.isDriving) return;
    this.jobsInDrain++;
    this.#hiddenJob = job;
    if (job.kind === 'tick') this.#isModuleBody = false;
    if (job.stack?.isDirect) this.#reveal();
    else if (!job.stack) this.#omittedSteps++;
  }

  chose({ alternatives, question, kind }: Choice, index: number): void {
    if (this.#isFull) return;
    const say = (alternative: Alternative) => {
      if (kind === 'effect') return alternative === WAIT ? 'no' : 'yes';
      if (alternative === WAIT) return 'nothing yet';
      return alternative.id > 0 ? this.#loop.nameOf(alternative as Operation) : alternative.label;
    };
    this.#decisions.push({
      step: this.#nextStep,
      question: question ?? QUESTIONS[kind],
      answer: say(alternatives[index]!),
      ...(index > 0 && { ordinaryAnswer: say(alternatives[0]!) }),
    });
  }

  printed(stream: OutputLine['stream'], text: string, varies = false): void {
    this.#reveal();
    if (this.#isFull) return;
    const site = this.#locate(captureStack(), this.#output.at(-1)?.step !== this.stamp().step);
    this.#output.push({ step: this.stamp().step, stream, text, site, ...(varies && { varies }) });
  }

  noteIfStarving(): void {
    const [starved] = this.#waiting.values();
    if (this.jobsInDrain < STARVING_JOBS || !starved) return;
    const count = this.jobsInDrain.toLocaleString('en');
    const text = `${count} ticks and microtasks ran in a row, the last listed being ${this.#name(this.#current)}, while ${this.#name(starved)} waited. Defer with setImmediate to let the loop turn.`;
    this.#note('starvation', this.stamp().step, text);
  }

  finish(): Trace {
    const last = Math.max(0, this.#steps.length - 1);
    const entries = this.#entries.toSorted((a, b) => a.sequence - b.sequence);
    const indices = new Map(entries.map((entry, index) => [entry, index]));
    return {
      texts: this.#texts.values,
      sites: this.#sites.values,
      items: entries.map(({ index: _index, sequence: _sequence, queuedMs: _queuedMs, ...item }) => item),
      steps: this.#steps.map((step) => ({ ...step, item: indices.get(this.#entries[step.item ?? -1]!) })),
      output: this.#output,
      notes: this.#notes,
      decisions: this.#decisions.map((decision) => ({ ...decision, step: Math.min(decision.step, last) })),
      poolSize: this.#loop.pool.size,
      omittedSteps: this.#omittedSteps,
    };
  }

  get #nextStep(): number {
    return this.#isInCallback ? this.stamp().step : this.#steps.length;
  }

  #reveal(): void {
    const job = this.#hiddenJob;
    this.#hiddenJob = undefined;
    if (!job?.stack || this.#isFull) return;
    const label = job.stack.isDirect ? job.label : `a ${job.kind} that Node queued`;
    const why = whyQueuedJob(job.kind, this.#current?.kind, this.#isModuleBody);
    this.#run(this.#addEntry(job.kind, label, this.#siteIn(job.stack) ?? this.#current?.site, job.queued), why);
  }

  /** The running line. Where only Node's code is on the stack, the line that set that code going. */
  #locate(stack: Stack, replacesStack = false): number | undefined {
    const step = this.#steps.at(-1);
    if (step && stack.frames.length > 0 && (replacesStack || !step.stack)) {
      step.stack = stack.frames.slice(0, 12).map((site) => this.#indexOf(site));
    }
    return this.#siteIn(stack) ?? this.#current?.site;
  }

  #siteIn(stack: Stack): number | undefined {
    const site = siteOf(stack);
    return site && this.#indexOf(site);
  }

  #indexOf(site: Site): number {
    return this.#sites.indexOf(site);
  }

  #name(entry: Entry | undefined): string | undefined {
    const site = this.#sites.values[entry?.site ?? -1];
    return entry && `${this.#texts.values[entry.label]}${site ? ` (${nameSite(site)})` : ''}`;
  }

  #addEntry(kind: ItemKind, text: string, site: number | undefined, { step, sequence }: Stamp): Entry {
    const label = this.#texts.indexOf(text);
    const entry = {
      kind,
      label,
      site,
      queuedAt: step,
      index: this.#entries.length,
      sequence,
      queuedMs: this.#loop.clock.now,
    };
    this.#entries.push(entry);
    return entry;
  }

  #run(entry: Entry, why: string): void {
    entry.leftAt = this.#steps.length;
    this.#current = entry;
    this.#addStep(why, { item: entry.index });
  }

  #addStep(why: string, detail: Pick<Step, 'item' | 'waitedMs'>): void {
    if (this.#isFull) return;
    const { iteration, phase, clock } = this.#loop;
    // The clock is known only within bounds, so its estimate can slip back by a millisecond.
    const timeMs = Math.max(round(clock.now), this.#steps.at(-1)?.timeMs ?? 0);
    this.#steps.push({ iteration, timeMs, phase, why: this.#texts.indexOf(why), ...detail });
  }

  #noteIfLate(timer: Entry, dueMs: number): void {
    const lateMs = this.#loop.clock.now - dueMs;
    const delay = ({ fromMs, toMs }: { fromMs: number; toMs: number }) => toMs - Math.max(fromMs, dueMs);
    const [worst] = this.#slow.toSorted((a, b) => delay(b) - delay(a));
    if (lateMs < 2 || !worst || delay(worst) < 0.5) return;
    const cause = `${worst.name} held the loop from ${formatMs(worst.fromMs)} to ${formatMs(worst.toMs)}`;
    this.#note('late-timer', this.stamp().step, `${this.#name(timer)} ran ${formatMs(lateMs)} late: ${cause}.`);
  }

  #note(kind: Note['kind'], step: number, text: string): void {
    if (this.#notes.length < MAX_NOTES) this.#notes.push({ step, kind, text });
  }
}

const round = (ms: number) => Math.round(ms * 1000) / 1000;

const QUESTIONS: Record<Choice['kind'], string> = {
  io: 'what does poll find ready next?',
  effect: 'has the job taken effect?',
  clock: 'how much time has passed?',
  chunk: 'how much has arrived?',
  duration: 'how long has the I/O taken?',
};
