import { Table } from '../../model/table.ts';
import type { Place } from '../../model/finding.ts';
import { type Decision, type Item, isJob, type OutputLine, type Step, type Trace } from '../../model/trace.ts';
import type { Captured } from '../host/site.ts';
import { IoOperation } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { type Alternative, type Choice, mix, WAIT } from '../loop/scheduler.ts';
import { Timer } from '../loop/timers.ts';
import { assembleTrace, type Entry, markOf } from './assemble.ts';
import { type EventListener, watchEvents } from './event-watcher.ts';
import { Lineage } from './lineage.ts';
import { Notes } from './notes.ts';
import { OutputRecorder } from './output-recorder.ts';
import { TOP_LEVEL_AWAIT } from './promise-jobs.ts';
import { type QueuedJob, type QueueListener, QueueWatcher } from './queue-watcher.ts';
import {
  PROCESS_EVENTS,
  QUESTIONS,
  WHY_FATAL_REJECTION,
  WHY_MODULE_IN_POLL,
  whyJob,
  whyOperation,
  whyWait,
} from './reasons.ts';
import { captureStack, framesOfError, siteOf, type TracedStack } from './sites.ts';
import { Sources } from './sources.ts';

export const MAX_STEPS = 100_000;
/** This many ticks and microtasks in a row count as starvation, if anything is waiting. */
export const STARVING_JOBS = 1000;
/** Past this many in a row, or this many stacks in one step, a job is listed only if it prints or starts an operation. */
const MAX_JOBS_IN_A_ROW = 10_000;
const MAX_STACKS_IN_A_STEP = 30_000;
const MAX_FRAMES = 12;
const MAX_UNSETTLED = 5;
/** Builds the trace of one run. Make it the loop's observer, and tell it of each choice and each line printed. */
export class TraceRecorder implements LoopObserver, QueueListener, EventListener {
  /** Ticks and microtasks since the last callback. */
  jobsInDrain = 0;
  isInModuleBody = false;
  readonly #loop: Loop;
  readonly #maxSteps: number;
  readonly #lineage = new Lineage();
  readonly #queues: QueueWatcher;
  readonly #output = new OutputRecorder();
  readonly #notes = new Notes();
  readonly #texts = new Table<string>();
  readonly #entries: Entry[] = [];
  readonly #steps: Step[] = [];
  readonly #decisions: Decision[] = [];
  readonly #waiting = new Map<Operation, Entry>();
  /** How often each operation has been queued. An interval is, for each beat. */
  readonly #stays = new WeakMap<Operation, number>();
  /** Intervals that Node keeps for itself, such as an HTTP server's check of its connections. */
  readonly #housekeeping = new WeakSet<Operation>();
  #omittedSteps = 0;
  #stacksInStep = 0;
  #current: Entry | undefined;
  /** The callback of the loop's that is running, with the ticks and microtasks behind it. */
  #callback: { entry: Entry | undefined; fromMs: number } | undefined;
  /** An ES module's body ran inside a microtask, and that drain has not come to its ticks yet. */
  #isInModuleDrain = false;
  /** The running job, if it is past the limits. */
  #unlistedJob: QueuedJob | undefined;

  constructor(loop: Loop, maxSteps = MAX_STEPS) {
    const sources = new Sources();
    this.#maxSteps = maxSteps;
    this.#loop = loop;
    this.#queues = new QueueWatcher(this, this.#lineage, sources);
    loop.onStop(this.#queues.stop);
    loop.onStop(watchEvents(this, sources));
  }

  get #isFull(): boolean {
    return this.#steps.length >= this.#maxSteps;
  }

  get #step(): number {
    return Math.max(0, this.#steps.length - 1);
  }

  /** The step to which something that the loop does now belongs. */
  get #nextStep(): number {
    return this.#callback ? this.#step : this.#steps.length;
  }

  /** The line that scheduled the latest step, other than a job of Node's own. */
  get currentSite(): Place | undefined {
    const step = this.#steps.findLast(({ item }) => item !== undefined && !this.#entries[item]!.item.internal);
    return this.#lineage.sites.values[this.#entries[step?.item ?? -1]?.origin.site ?? -1];
  }

  nameOf(operation: Operation): string | undefined {
    const entry = this.#waiting.get(operation);
    return entry && markOf(entry);
  }

  queued(operation: Operation): void {
    if (this.#isFull || this.#housekeeping.has(operation)) return;
    const stack = captureStack();
    if (stack.frames.length > 0) {
      this.#listJob();
      this.userCodeRan(stack);
    } else if (operation instanceof Timer && operation.repeats && operation !== this.#loop.running) {
      this.#housekeeping.add(operation);
      return;
    }
    this.cancelled(operation);
    const entry = this.#addOperation(operation, stack);
    entry.queuedMs = this.#loop.clock.now;
    if (operation instanceof IoOperation) entry.item.io = operation.io;
    const { requestName } = (operation.site ?? {}) as Captured;
    if (requestName) entry.item.request = this.#texts.indexOf(requestName);
    if (operation instanceof Timer) {
      Object.assign(entry.item, { dueMs: this.#loop.clock.timeOf(operation), delayMs: operation.ms });
    }
    this.#waiting.set(operation, entry);
  }

  cancelled(operation: Operation): void {
    const entry = this.#waiting.get(operation);
    if (!entry || this.#isFull) return;
    this.#waiting.delete(operation);
    Object.assign(entry.item, { leftAt: this.#step, cleared: true });
  }

  started(operation: Operation, thread: number): void {
    const entry = this.#waiting.get(operation);
    if (!entry || this.#isFull) return;
    Object.assign(entry.item, { thread, startedAt: this.#nextStep });
    if (this.#callback) return;
    const { clock, pool } = this.#loop;
    const threads = entry.item.io === 'dns' ? undefined : pool.size;
    this.#notes.poolWait(this.#nextStep, markOf(entry), clock.now - entry.queuedMs!, threads);
  }

  waited(fromMs: number, endedBy: Operation | undefined): void {
    const { clock, timers } = this.#loop;
    const timer = timers.lists[0]?.head;
    if (!endedBy && timer && this.#housekeeping.has(timer) && timers.referencedCount === 0) return;
    const waitedMs = clock.now - fromMs;
    if (waitedMs >= 0.05) this.#addStep(whyWait(this.#loop, endedBy), { waitedMs: round(waitedMs) });
  }

  before(operation: Operation): void {
    const { now } = this.#loop.clock;
    this.#callback = { entry: undefined, fromMs: now };
    this.isInModuleBody = this.#isInModuleDrain = false;
    this.#unlistedJob = this.#lineage.current = this.#queues.running = undefined;
    this.jobsInDrain = 0;
    if (this.#housekeeping.has(operation)) return;
    if (this.#isFull) {
      this.#omittedSteps++;
      return;
    }
    const entry = this.#waiting.get(operation) ?? this.#addOperation(operation, undefined);
    this.#waiting.delete(operation);
    this.#callback.entry = entry;
    this.#run(entry, whyOperation(this.#loop, operation));
    if (entry.item.dueMs !== undefined) this.#notes.timerRuns(this.#step, markOf(entry), entry.item.dueMs, now);
  }

  after(): void {
    const { entry, fromMs = 0 } = this.#callback ?? {};
    this.#callback = this.#unlistedJob = this.#lineage.current = undefined;
    if (entry) this.#notes.callbackRan({ name: markOf(entry), fromMs, toMs: this.#loop.clock.now });
    this.noteIfStarving();
  }

  /** An ES module's body is about to run, and the steps that loaded it were not recorded. */
  moduleBodyBegins(): void {
    const [entry] = this.#entries;
    const { phase, iteration, clock } = this.#loop;
    this.#callback = { entry, fromMs: clock.now };
    this.#lineage.current = entry!.origin;
    this.isInModuleBody = true;
    this.#isInModuleDrain = this.#queues.running?.kind === 'microtask';
    if (phase === 'poll')
      Object.assign(this.#steps[0]!, { phase, iteration, why: this.#texts.indexOf(WHY_MODULE_IN_POLL) });
  }

  wantsStack(): boolean {
    return !this.#isFull && this.jobsInDrain <= MAX_JOBS_IN_A_ROW && this.#stacksInStep++ < MAX_STACKS_IN_A_STEP;
  }

  userCodeRan(stack: TracedStack, replacesStack = false): void {
    const step = this.#steps.at(-1);
    if (!step || this.#unlistedJob || this.#isFull) return;
    delete this.#current?.item.internal;
    if (replacesStack || !step.stack) step.stack = this.#indexesOf(stack.frames);
  }

  jobBegins(job: QueuedJob): void {
    const { observer, isDriving, phase } = this.#loop;
    // There is no observer while an ES module is being loaded, or after a test's verdict.
    if (!observer || !(isDriving || job.origin)) return;
    // The 'exit' event is emitted from a microtask of ours, and a tick of ours ends the run.
    if (phase === 'exit' && job.owner === 'loopscope' && !job.name.job && job.origin?.site === undefined) return;
    this.jobsInDrain++;
    this.isInModuleBody = false;
    this.#unlistedJob = job;
    this.#omittedSteps++;
    if (this.jobsInDrain <= MAX_JOBS_IN_A_ROW) this.#listJob();
    if (job.kind === 'tick') this.#isInModuleDrain = false;
  }

  emitting(event: string, site: Place, isOfProcess: boolean): void {
    if (!this.#loop.observer) return;
    const label = `the '${event}' event`;
    const special = isOfProcess ? PROCESS_EVENTS[event] : undefined;
    const isPlanned = event === 'exit' && this.#current?.item.kind === 'exit';
    const stack: TracedStack = { ...captureStack(), frames: [site] };
    if (special && !isPlanned) this.#runAtOnce(special.kind, label, special.why, stack);
    else this.#listJob();
    const step = this.#steps.at(-1);
    if (!step || this.#isFull || step.event !== undefined) return;
    Object.assign(step, { event: this.#texts.indexOf(label), listener: this.#lineage.sites.indexOf(site) });
    const entry = this.#current;
    if (!entry?.item.internal) return;
    delete entry.item.internal;
    entry.label = label;
  }

  uncaught(error: unknown, isRejection: boolean): void {
    const frames = framesOfError(error);
    if (isRejection) this.#runAtOnce('event', 'an unhandled rejection', WHY_FATAL_REJECTION, undefined);
    else this.#listJob();
    const step = this.#steps.at(-1);
    const site = siteOf({ frames });
    if (!step || this.#isFull) return;
    delete this.#current?.item.internal;
    if (site) step.error = this.#lineage.sites.indexOf(site);
    if (site && !isRejection) step.stack = this.#indexesOf(frames);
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
    const site = this.#printingSite();
    if (!this.#isFull) this.#output.addLine({ step: this.#step, stream, text, site, ...(varies && { varies }) });
  }

  /** A write has left a line unfinished, at `length` characters. */
  printedPart(stream: OutputLine['stream'], length: number): void {
    const site = this.#printingSite();
    if (!this.#isFull) this.#output.addPart(stream, { step: this.#step, length, site });
  }

  noteIfStarving(): void {
    const [starved] = this.#waiting.values();
    if (this.jobsInDrain < STARVING_JOBS || !starved) return;
    const last = this.#entries.findLast(({ job, item }) => job && !item.internal) ?? this.#current!;
    this.#notes.starvation(this.#step, this.jobsInDrain, markOf(last), markOf(starved));
  }

  finish(): Trace {
    if (this.#loop.phase === 'exit') this.#noteUnsettled();
    if (this.#omittedSteps === 0) {
      for (const job of this.#queues.queued()) if (job.owner === 'user') this.#addJob(job);
    }
    return assembleTrace({
      entries: this.#entries,
      texts: this.#texts,
      lineage: this.#lineage,
      steps: this.#steps,
      output: this.#output.lines,
      notes: this.#notes.list,
      decisions: this.#decisions,
      poolSize: this.#loop.pool.size,
      omittedSteps: this.#omittedSteps,
    });
  }

  #noteUnsettled(): void {
    const isTopLevel = ({ name }: QueuedJob) => name === TOP_LEVEL_AWAIT;
    const jobs = this.#queues.suspended().sort((a, b) => Number(isTopLevel(b)) - Number(isTopLevel(a)));
    for (const job of jobs.slice(0, MAX_UNSETTLED)) {
      // It never joined a queue, so it is an entry only to be named.
      const entry = this.#addJob({ ...job, queuedAt: -1 });
      this.#notes.unsettled(this.#step, markOf(entry), entry.origin.site, isTopLevel(job));
    }
  }

  /** The line that is printing. Where only Node's code is on the stack, the line that set that code going. */
  #printingSite(): number | undefined {
    this.#listJob();
    if (this.#isFull) return undefined;
    const stack = captureStack();
    const site = siteOf(stack);
    delete this.#current?.item.internal;
    if (!site) return this.#steps.at(-1)?.error ?? this.#steps.at(-1)?.listener ?? this.#current?.origin.site;
    this.userCodeRan(stack, this.#output.lines.at(-1)?.step !== this.#step);
    return this.#lineage.sites.indexOf(site);
  }

  #indexesOf(frames: readonly Place[]): number[] {
    return frames.slice(0, MAX_FRAMES).map((site) => this.#lineage.sites.indexOf(site));
  }

  #add(entry: Omit<Entry, 'index'>): Entry {
    const added = { ...entry, index: this.#entries.length };
    this.#entries.push(added);
    return added;
  }

  #addOperation(operation: Operation, stack: TracedStack | undefined): Entry {
    const stay = this.#stays.get(operation) ?? 0;
    this.#stays.set(operation, stay + 1);
    const origin = this.#lineage.begin(stack, mix(operation.key ?? operation.id, stay));
    const { kind, label } = operation;
    const isNodes = (kind === 'timer' || kind === 'immediate') && stay === 0 && stack?.frames.length === 0;
    return this.#add({ item: { kind, queuedAt: this.#step }, label: isNodes ? `Node's own ${label}` : label, origin });
  }

  #addJob(job: QueuedJob): Entry {
    const { kind, name, owner, queuedAt, origin = this.#lineage.begin(undefined) } = job;
    const item = { kind, queuedAt, job: name.job, ...(owner !== 'user' && { internal: true as const }) };
    return this.#add({ item, origin, job });
  }

  #listJob(): void {
    const job = this.#unlistedJob;
    if (!job || this.#isFull) return;
    this.#unlistedJob = undefined;
    this.#omittedSteps--;
    const previous = this.#current && isJob(this.#current.item) ? this.#current.item.kind : undefined;
    this.#run(this.#addJob(job), whyJob(job, previous, this.#isInModuleDrain));
  }

  /** A step for something that Node does between callbacks, with no wait in any queue. */
  #runAtOnce(kind: Item['kind'], label: string, why: string, stack: TracedStack | undefined): void {
    if (this.#isFull) return;
    this.#unlistedJob = undefined;
    const origin = this.#lineage.begin(stack, mix(this.#current?.origin.key ?? 0, label.length));
    this.#run(this.#add({ item: { kind, queuedAt: this.#step }, label, origin }), why);
    // What Node queues for itself here, such as an immediate after a handled throw, comes from no line of the user's.
    this.#lineage.current = { ...origin, site: undefined };
  }

  #run(entry: Entry, why: string): void {
    entry.item.leftAt = this.#steps.length;
    this.#current = entry;
    this.#lineage.current = entry.origin;
    this.#addStep(why, { item: entry.index });
  }

  #addStep(why: string, detail: Pick<Step, 'item' | 'waitedMs'>): void {
    if (this.#isFull) return;
    const { iteration, phase, clock } = this.#loop;
    // The clock is known only within bounds, so its estimate can slip back by a millisecond.
    const timeMs = Math.max(round(clock.now), this.#steps.at(-1)?.timeMs ?? 0);
    this.#steps.push({ iteration, timeMs, phase, why: this.#texts.indexOf(why), ...detail });
    this.#stacksInStep = 0;
    this.#queues.stepBegins(this.#step);
  }
}

const round = (ms: number) => Math.round(ms * 1000) / 1000;
