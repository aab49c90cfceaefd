import type { IoKind } from '../../model/trace.ts';
import type { Loop } from './loop.ts';
import { Operation } from './operation.ts';

export interface Latency {
  readonly minMs: number;
  readonly maxMs: number;
}

export type Latencies = Readonly<Record<IoKind, Latency>>;

/** An idle machine. Loopback traffic is in the peer's buffer before `write` returns. */
export const USUAL_LATENCIES: Latencies = {
  fs: { minMs: 0, maxMs: 1 },
  dns: { minMs: 0, maxMs: 5 },
  crypto: { minMs: 0, maxMs: 1 },
  zlib: { minMs: 0, maxMs: 1 },
  net: { minMs: 0, maxMs: 0 },
  process: { minMs: 0, maxMs: 0 },
  worker: { minMs: 0, maxMs: 0 },
};

export interface IoRequest {
  /** `fs.rename`, `data on a client socket`. Replay strings hash it, so a code is never reworded: give a label. */
  readonly code: string;
  /** What a person is shown, where that is not the code. */
  readonly label?: string;
  readonly io: IoKind;
  /** Added to the latency of its kind, for work that is slow by nature. */
  readonly cost?: Latency;
  /** A later trip of one call. The call's least latency was paid by its first trip. */
  readonly continues?: boolean;
  /** Its callback runs none of the user's code, so a search need not try it in every position. */
  readonly quiet?: boolean;
  /** From `loop.captureSite`, where the call that this belongs to was made earlier. */
  readonly site?: unknown;
}

/** Something that poll delivers, at a time between `earliest` and `latest`. */
export abstract class IoOperation extends Operation {
  readonly code: string;
  readonly io: IoKind;
  quiet: boolean;
  readonly minMs: number;
  readonly maxMs: number;
  earliest: number;
  latest: number;
  readonly #label: string | undefined;

  constructor(loop: Loop, { code, label, io, cost, continues, quiet = false, site }: IoRequest) {
    super(loop, site);
    loop.clock.catchUp?.();
    const { minMs, maxMs } = loop.latencies[io];
    const paidMs = continues ? minMs : 0;
    this.code = code;
    this.#label = label;
    this.io = io;
    this.quiet = quiet;
    this.minMs = minMs - paidMs + (cost?.minMs ?? 0);
    this.maxMs = maxMs - paidMs + (cost?.maxMs ?? 0);
    this.earliest = loop.clock.now + this.minMs;
    this.latest = loop.clock.now + this.maxMs;
  }

  override get label(): string {
    return this.#label ?? this.code;
  }

  /** Whether a poll at this time cannot miss it. */
  get isCertain(): boolean {
    const { clock } = this.loop;
    return clock.now > this.latest + clock.stallMs;
  }
}
