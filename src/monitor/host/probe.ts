import type { AfterFlush, Settings, Stall } from '../messages.ts';
import type { Topic } from '../port.ts';
import type { SharedState } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import type { WatchdogConnection } from './watchdog-connection.ts';

/** One thing that the monitor observes on a watched thread. `stop` undoes all that starting it did. */
export type Probe = {
  /** After each beat, and so after any stall that the beat ended. */
  onBeat?(at: number): void;
  /** Adds what the probe knows to a stall, before it goes to the watchdog. */
  onStall?(stall: Stall): void;
  /** The monitor has just used the thread for work of its own, which is no callback's time. */
  afterOwnWork?(): void;
  /** The watchdog is about to finish its work for this thread, so send what is left. */
  onFlush?(next: AfterFlush): void;
  stop?(): void;
};

/** Each entry point is a bundle of its own, and all share one engine, so a probe is known by its name. */
export type ProbeType<Instance extends Probe = Probe> = { name: string; start(context: ProbeContext): Instance };

export type ProbeContext = {
  state: SharedState;
  settings: Readonly<Settings>;
  watchdog: WatchdogConnection;
  probes: ProbeSet;
  /** Runs the monitor's own occasional work, which is never the application's stall. With a `purpose`, a long pause is reported as the monitor's. */
  ownWork<T>(this: void, work: () => T, purpose?: string): T;
  /** Handles a message or a question from the watchdog, for as long as the probe runs. */
  on<Payload, Answer>(this: void, topic: Topic<Payload, Answer>, handler: (payload: Payload) => Answer): void;
};

type Running = { probe: Probe; users: number; removeHandlers: (() => void)[] };

/** The probes of one thread. Each starts with its first user, and stops with its last. */
export class ProbeSet {
  readonly #context: Omit<ProbeContext, 'probes' | 'on'>;
  readonly #running = new Map<string, Running>();
  #inOrder: Probe[] = [];

  constructor(context: Omit<ProbeContext, 'probes' | 'on'>) {
    this.#context = context;
  }

  acquire<Instance extends Probe>(type: ProbeType<Instance>): Instance {
    const running = this.#running.get(type.name) ?? this.#start(type);
    running.users++;
    return running.probe as Instance;
  }

  release({ name }: ProbeType): void {
    const running = this.#running.get(name);
    if (!running || --running.users > 0) return;
    this.#running.delete(name);
    this.#inOrder = this.#inOrder.filter((probe) => probe !== running.probe);
    for (const remove of running.removeHandlers) remove();
    running.probe.stop?.();
  }

  find<Instance extends Probe>({ name }: ProbeType<Instance>): Instance | undefined {
    return this.#running.get(name)?.probe as Instance | undefined;
  }

  /** In the order in which they started. A fault in one probe does not reach the others. */
  each(visit: (probe: Probe) => void): void {
    for (const probe of this.#inOrder) {
      try {
        visit(probe);
      } catch (error) {
        warnOfFault(error);
      }
    }
  }

  #start(type: ProbeType): Running {
    const removeHandlers: (() => void)[] = [];
    const probe = type.start({
      ...this.#context,
      probes: this,
      on: (topic, handler) => void removeHandlers.push(this.#context.watchdog.port.on(topic, handler)),
    });
    const running = { probe, users: 0, removeHandlers };
    this.#running.set(type.name, running);
    this.#inOrder = [...this.#inOrder, probe];
    return running;
  }
}
