import { now } from '../clock.ts';
import { LoadMeter } from '../host/load-meter.ts';
import type { Probe, ProbeContext, ProbeType } from '../host/probe.ts';
import { attempt, hints } from '../host/request-hints.ts';
import { requestProbe, trackerProbe } from '../host/request-probe.ts';
import type { RequestWatch } from '../host/request-watch.ts';
import { Accountant, release } from './accountant.ts';
import { Batcher } from './batcher.ts';
import { BATCH, ROUTE_TIMES, WANT_ACCOUNT } from './messages.ts';

const BATCH_MS = 200;
const SAMPLE_MS = 1000;
const LONGEST_PAUSE_MS = 19_000;
/** Following stays on until the sampled requests end, or the slow ones would be missed, but for no longer than this. */
const LONGEST_DRAIN_MS = 30_000;
const PAUSE_PER_DRAIN = 10;
/** Below the first utilization every request is accounted for. From the second on, the pause is at its longest. */
const [QUIET, BUSY] = [0.15, 0.4];

/** Accounts for requests: all of them while a monitor follows routes, and otherwise those of one second in twenty. */
class Account implements Probe {
  readonly #context: ProbeContext;
  readonly #requests: RequestWatch;
  readonly #load: LoadMeter;
  #batcher: Batcher | undefined;
  #accountant: Accountant | undefined;
  #isWanted = false;
  #wholeUsers = 0;
  #sentAt = 0;
  #weight = 1;
  #sampleFrom = 0;
  #pause = { ms: 0, until: 0 };

  constructor(context: ProbeContext) {
    this.#context = context;
    this.#requests = context.probes.acquire(requestProbe).requests;
    this.#load = new LoadMeter(this.#requests);
    context.on(WANT_ACCOUNT, (isWanted) => void (this.#isWanted = isWanted));
    context.on(ROUTE_TIMES, (times) => attempt(() => hints().onRouteTimes?.(times)));
  }

  /** Returns the way to go back to sampling. */
  accountForAll(): () => void {
    this.#wholeUsers++;
    this.#pause = { ms: 0, until: 0 };
    this.#weight = 1;
    if (this.#accountant) this.#accountant.admits = true;
    else this.#start(now());
    return () => this.#wholeUsers--;
  }

  onBeat(at: number): void {
    const accountant = this.#accountant;
    const isWanted = this.#requests.count > 0 && (this.#isWanted || hints().onRouteTimes !== undefined);
    if (!accountant) return isWanted && at >= this.#pause.until ? this.#start(at) : undefined;
    accountant.tidy();
    if (at - this.#sentAt >= BATCH_MS) this.#send(at);
    const ms = at - this.#sampleFrom;
    if (this.#wholeUsers > 0 || ms < SAMPLE_MS) return;
    if (accountant.admits) {
      const { utilization } = this.#load.read(at);
      const share = Math.min(1, (utilization - QUIET) / (BUSY - QUIET));
      this.#pause.ms = Math.max(0, share * LONGEST_PAUSE_MS);
      if (share <= 0 && isWanted) return this.#nextSample(at);
      accountant.admits = false;
    }
    const isWaiting = this.#requests.open.all.some(({ step, isUnexplained }) => step && !isUnexplained);
    if (isWaiting && ms < LONGEST_DRAIN_MS) return;
    this.#end(at);
    const drainMs = ms - SAMPLE_MS;
    const pauseMs = this.#pause.ms === 0 ? 0 : Math.max(this.#pause.ms, drainMs * PAUSE_PER_DRAIN);
    this.#pause = { ms: pauseMs + drainMs, until: at + pauseMs };
  }

  onFlush(): void {
    this.#requests.tracker?.cut();
    if (!this.#accountant) return;
    this.#requests.endFinished(now());
    this.#send(now());
  }

  stop(): void {
    if (this.#accountant) this.#end(now());
    this.#context.probes.release(requestProbe);
  }

  #start(at: number): void {
    const { probes, settings } = this.#context;
    this.#batcher ??= new Batcher();
    this.#accountant = new Accountant(this.#batcher, settings.traceFile !== undefined);
    probes.acquire(trackerProbe).tracker.account = this.#accountant;
    this.#nextSample(at);
  }

  /** Each sample stands for the pause before it too. */
  #nextSample(at: number): void {
    const weight = 1 + this.#pause.ms / SAMPLE_MS;
    if (weight !== this.#weight) this.#send(at);
    this.#weight = weight;
    this.#sampleFrom = at;
    this.#load.read(at);
  }

  #end(at: number): void {
    const { tracker, open } = this.#requests;
    this.#send(at);
    for (const request of open.all) release(request);
    if (tracker) tracker.account = undefined;
    this.#accountant = undefined;
    this.#context.probes.release(trackerProbe);
  }

  #send(at: number): void {
    const { open } = this.#requests;
    const batcher = this.#batcher;
    if (!batcher) return;
    this.#sentAt = at;
    this.#accountant?.review(open.all, at);
    const { settings, watchdog } = this.#context;
    const batch = batcher.take(this.#weight, settings.traceFile !== undefined);
    if (batch) watchdog.send(BATCH, batch);
  }
}

export const accountProbe: ProbeType<Account> = { name: 'account', start: (context) => new Account(context) };

/** For a monitor that follows every request. */
export const wholeAccountProbe: ProbeType = {
  name: 'whole-account',
  start({ probes }) {
    const goBack = probes.acquire(accountProbe).accountForAll();
    return {
      stop() {
        goBack();
        probes.release(accountProbe);
      },
    };
  },
};
