import type { WaitedOn } from '../../model/routes.ts';
import type { CallSite } from '../messages.ts';
import { topic } from '../port.ts';

/** A step of a critical path, with its origin as a number. */
export type PathStep = {
  from: number;
  to: number;
  readyAt: number;
  on: WaitedOn | null;
  peer: string | null;
  origin: number;
  askedIn: number;
  contendedMs: number;
};

export type RequestPath = {
  route: number;
  root: number;
  /** Stacks were captured for it, so its waits have lines. */
  isTraced: boolean;
  arrivedAt: number;
  endedAt: number;
  steps: PathStep[];
};

export type RouteCounts = { latencies: Map<number, number>; streams: number };

/** The requests that ended since the previous batch: all are counted, and some of each latency are described. */
export type Batch = {
  timeline: SharedArrayBuffer;
  acceptQueue: SharedArrayBuffer;
  /** The names that are new, which continue those of earlier batches. They are numbered from 1. */
  routes: { from: number; names: string[] };
  counts: Map<number, RouteCounts>;
  paths: RequestPath[];
  /** How many requests each of these stands for. */
  weight: number;
  /** The timeline's segments before this one have their routes. */
  segments: number;
  /** The names of resources, by the number that a segment's detail gives. */
  types: string[];
  /** The thread wants its totals sent back. */
  wantsTimes: boolean;
};

/** What all the requests of one route have added to its totals. */
export type RouteTimes = {
  route: string;
  count: number;
  runningMs: number;
  queuedMs: number;
  /** Leaves out `clientMs`, the time spent waiting for the client to send or to read. */
  waitingMs: number;
  clientMs: number;
  /** `queuedMs` by the route that held the loop; null stands for work outside any request. */
  behind: [by: string | null, ms: number][];
};

export const ORIGIN = topic<{ id: number; stack: CallSite[] }>('origin');
export const BATCH = topic<Batch>('account-batch');
/** To a watched thread: whether anyone will read an account of its requests. */
export const WANT_ACCOUNT = topic<boolean>('want-account');
export const ROUTE_TIMES = topic<RouteTimes[]>('route-times');
/** To a watched thread: follow callbacks for this many milliseconds from now. */
export const FOLLOW_FOR = topic<number>('follow-for');
export const LONGEST_SPELL_MS = 15 * 60_000;

/** Packs what a trace shows of a callback. `phase` and `queue` are -1 where unknown. */
export const packDetail = (type: number, phase: number, queue: number): number =>
  (type << 8) | ((phase + 1) << 4) | (queue + 1);
export const unpackDetail = (detail: number): { type: number; phase: number; queue: number } => ({
  type: detail >> 8,
  phase: ((detail >> 4) & 15) - 1,
  queue: (detail & 15) - 1,
});
