import { readlinkSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../../model/finding.ts';
import type { RecordingRecord } from '../../model/recording.ts';
import { now } from '../clock.ts';
import { busiestLines } from '../diagnose/busiest.ts';
import { locate } from '../diagnose/culprit.ts';
import type { Profile } from '../diagnose/profile.ts';
import type { Interval } from '../messages.ts';
import { headerRecord } from '../output/records.ts';
import { type Beat, SLOT } from '../shared-state.ts';
import { readRecent } from '../stats.ts';
import { guarded, warnOfFault } from '../warn.ts';
import type { Service, WatchdogContext } from '../watchdog/service.ts';
import type { WatchedThread } from '../watchdog/watched-thread.ts';
import { WindowCollector } from '../watchdog/windows.ts';
import { attachSocketName, greetingFor } from './attach-socket.ts';
import type { RawHolder } from './holders.ts';
import { ATTACH_ASKS, HOLDERS } from './messages.ts';
import { type PendingService, toPending } from './pending-service.ts';

/** A script that ends sooner never loads `node:net` for this. */
const LISTEN_AFTER_MS = 100;
const GREETING_WITHIN_MS = 2000;
const ANSWER_WITHIN_MS = 300;
const HOLDERS_WITHIN_MS = 3000;
const WINDOW_MS = 1000;
const IDLE_BELOW_UTILIZATION = 0.15;
const MAX_ASKERS = 8;
/** An asker that has stopped reading must not make the watchdog grow. */
const MAX_UNSENT_BYTES = 8 * 1024 * 1024;

type Asker = { socket: Socket; since: number; windows: Map<WatchedThread, WindowCollector> };

/** Gives `loopscope attach` the monitor's records, so that it need not signal the process. Linux only. */
export class AttachService implements Service {
  readonly #context: WatchdogContext;
  readonly #pending: PendingService;
  readonly #askers = new Set<Asker>();
  readonly #ongoing = new Map<WatchedThread, Finding>();
  #server: Server | undefined;

  constructor(context: WatchdogContext, pending: PendingService) {
    this.#context = context;
    this.#pending = pending;
    if (process.platform === 'linux') setTimeout(() => this.#listen(), LISTEN_AFTER_MS);
  }

  onBeat(beat: Beat, thread: WatchedThread): void {
    for (const asker of this.#askers) {
      const windows = asker.windows.get(thread) ?? new WindowCollector(thread.threadId);
      asker.windows.set(thread, windows);
      windows.addBeat(beat);
      if (windows.lengthMs >= WINDOW_MS) send(asker, windows.close());
    }
  }

  onFinding(finding: Finding, thread: WatchedThread): void {
    if (finding.ongoing) this.#ongoing.set(thread, finding);
    else if (this.#ongoing.get(thread)?.id === finding.id) this.#ongoing.delete(thread);
    for (const asker of this.#askers) send(asker, finding);
  }

  onProfile(thread: WatchedThread, _period: Interval, read: () => Profile): void {
    const { scripts } = this.#context;
    for (const { since, windows } of this.#askers) {
      const samples = read().samples.filter(({ at }) => at >= since);
      windows.get(thread)?.addBusiest(busiestLines(locate(samples, scripts), thread.samplingMs));
    }
  }

  onFlush(thread: WatchedThread, isFinal: boolean): void {
    if (!isFinal) return;
    this.#ongoing.delete(thread);
    if (thread !== this.#context.owner) return;
    this.#server?.close();
    for (const asker of this.#askers) this.#end(asker);
  }

  /** Where the socket cannot be had, `attach` falls back on the signal, so that is not worth a warning. */
  #listen(): void {
    try {
      const path = `\0${attachSocketName(process.pid, readlinkSync('/proc/self/ns/pid'))}`;
      const greeting = greetingFor('self');
      const accept = guarded((socket: Socket) => this.#accept(socket, greeting));
      this.#server = process.getBuiltinModule('node:net').createServer({ allowHalfOpen: true }, accept);
      this.#server.maxConnections = MAX_ASKERS;
      this.#server.on('error', () => {}).listen({ path, exclusive: true });
    } catch {}
  }

  #accept(socket: Socket, greeting: string): void {
    const asker: Asker = { socket, since: now(), windows: new Map() };
    socket.on('error', () => socket.destroy()).on('close', () => this.#askers.delete(asker));
    socket.setEncoding('utf8').setTimeout(GREETING_WITHIN_MS, () => socket.destroy());
    socket.once(
      'data',
      guarded((first: string) => {
        if (first !== greeting) return void socket.destroy();
        socket.setTimeout(0).on('end', () =>
          this.#finish(asker)
            .catch(warnOfFault)
            .finally(() => this.#end(asker)),
        );
        this.#askers.add(asker);
        const { process: info, owner } = this.#context;
        send(asker, headerRecord({ ...info, launcher: false }, owner.state.get(SLOT.thresholdMs)));
        this.#sendOngoing(asker);
      }),
    );
  }

  #sendOngoing(asker: Asker): void {
    for (const [thread, finding] of this.#ongoing) {
      const lateMs = thread.state.lateMs(now());
      if (lateMs >= finding.durationMs) send(asker, { ...finding, durationMs: Math.round(lateMs) });
    }
  }

  async #finish(asker: Asker): Promise<void> {
    const { owner, settings } = this.#context;
    const { utilization, blockedMs } = readRecent(owner.state, now() - asker.since);
    if (blockedMs === 0) {
      const isIdle = utilization < IDLE_BELOW_UTILIZATION;
      const holders = new Promise<RawHolder[]>((resolve) => owner.port.on(HOLDERS, resolve));
      const isListing = await owner.port.ask(
        ATTACH_ASKS,
        { wantsHolders: isIdle && !settings.underRun },
        ANSWER_WITHIN_MS,
      );
      const listed = isListing ? await Promise.race([holders, sleep(HOLDERS_WITHIN_MS, undefined)]) : undefined;
      await owner.settle();
      if (listed) send(asker, await toPending({ holders: listed, requests: [], awaits: [] }, owner, this.#context));
      for (const pending of this.#pending.latest.values()) send(asker, pending);
    }
    this.#sendOngoing(asker);
  }

  #end(asker: Asker): void {
    for (const windows of asker.windows.values()) send(asker, windows.close());
    this.#askers.delete(asker);
    asker.socket.end();
  }
}

function send({ socket }: Asker, record: RecordingRecord | null): void {
  if (record && socket.writable && socket.writableLength < MAX_UNSENT_BYTES)
    socket.write(`${JSON.stringify(record)}\n`);
}
