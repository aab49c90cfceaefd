// A replay string is `ls2.` and, in base64url, a list of LEB128 numbers and two bytes of its CRC-32.
// Format 1 lacks the stall, and has a clock of its own. Every later release must read both.
// Deviations are named by the codes of operations, so those must stay too.
import { crc32 } from 'node:zlib';
import { LoopscopeError } from '../../model/errors.ts';
import type { Deviation } from '../loop/scheduler.ts';
import type { MaxLatencies } from '../run/test.ts';

export interface Replay {
  readonly nodeMajor: number;
  /** A hash of the test's name, or 0 if no runner gave one. */
  readonly test: number;
  readonly seed: number;
  readonly maxLatencies: MaxLatencies;
  /** Absent in format 1. */
  readonly maxStallMs?: number;
  readonly isBestEffort: boolean;
  /** The run was stopped after `callbacks`, and did not end there by itself. */
  readonly isEndless: boolean;
  readonly callbacks: number;
  /** The marks of its run, then the mark at its end. */
  readonly marks: readonly number[];
  /** Their points are names. */
  readonly deviations: readonly Deviation[];
}

const VERSION = 2;
const LATENCY_ORDER = ['fs', 'dns', 'crypto', 'zlib', 'net', 'process', 'worker'] as const;
const BEST_EFFORT = 1;
const ENDLESS = 2;
const MIXED_LATENCIES = 4;

export const hashTestName = (name: string | undefined): number => (name === undefined ? 0 : 1 + (crc32(name) >>> 12));

const checksumOf = (bytes: Uint8Array, version: number): number => crc32(bytes, version - 1) & 0xffff;

export function encodeReplay(replay: Required<Replay>): string {
  const latencies = LATENCY_ORDER.map((kind) => replay.maxLatencies[kind]);
  const isMixed = new Set(latencies).size > 1;
  const numbers = [
    (replay.isBestEffort ? BEST_EFFORT : 0) | (replay.isEndless ? ENDLESS : 0) | (isMixed ? MIXED_LATENCIES : 0),
    replay.nodeMajor,
    replay.test,
    replay.seed,
    ...latencies.slice(0, isMixed ? undefined : 1),
    replay.maxStallMs,
    replay.callbacks,
    replay.marks.length,
    ...replay.marks,
    ...replay.deviations.flatMap(({ point, count }) => [point, count]),
  ];
  const bytes: number[] = [];
  for (let number of numbers) {
    for (; number > 0x7f; number = Math.floor(number / 0x80)) bytes.push((number % 0x80) | 0x80);
    bytes.push(number);
  }
  const checksum = checksumOf(Uint8Array.from(bytes), VERSION);
  return `ls${VERSION}.${Buffer.from([...bytes, checksum >> 8, checksum & 0xff]).toString('base64url')}`;
}

const unreadable = (problem: string, step: string) =>
  new LoopscopeError('LOOPSCOPE_BAD_REPLAY', `The replay string ${problem}. ${step}`);
const COPY_AGAIN = 'Copy the whole of it again from the last line of the failure.';

function numbersOf(text: string): { version: number; numbers: number[] } {
  // Quotes survive `set NAME='...'` on Windows, and line breaks come from logs that wrap.
  const [, version, payload = ''] = /^ls(\d+)\.(.*)$/.exec(text.replaceAll(/[\s'"]/g, '')) ?? [];
  if (!version) throw unreadable(`does not begin with "ls" and a number`, COPY_AGAIN);
  if (Number(version) > VERSION) throw unreadable(`has format ${version}, from a later release`, 'Update loopscope.');
  const all = Buffer.from(payload, 'base64url');
  const bytes = all.subarray(0, -2);
  const isWhole = Number(version) >= 1 && bytes.length > 0 && all.toString('base64url') === payload;
  if (!isWhole || all.readUint16BE(bytes.length) !== checksumOf(bytes, Number(version)))
    throw unreadable('is damaged or cut short', COPY_AGAIN);
  const numbers = [0];
  let scale = 1;
  for (const byte of bytes) {
    numbers[numbers.length - 1]! += (byte & 0x7f) * scale;
    scale = byte > 0x7f ? scale * 0x80 : 1;
    if (byte <= 0x7f) numbers.push(0);
  }
  return { version: Number(version), numbers: numbers.slice(0, -1) };
}

export function decodeReplay(text: string): Replay {
  const { version, numbers } = numbersOf(text);
  let position = 0;
  const next = (): number => {
    const number = numbers[position++];
    if (!Number.isSafeInteger(number)) throw unreadable('is damaged or cut short', COPY_AGAIN);
    return number!;
  };
  const [flags, nodeMajor, test, seed] = [next(), next(), next(), next()];
  const sameMs = flags & MIXED_LATENCIES ? undefined : next();
  const maxLatencies = Object.fromEntries(LATENCY_ORDER.map((kind) => [kind, sameMs ?? next()])) as MaxLatencies;
  const maxStallMs = version > 1 ? next() : undefined;
  const callbacks = next();
  const marks: number[] = [];
  for (let left = next(); left > 0; left--) marks.push(next());
  const deviations: Deviation[] = [];
  while (position < numbers.length) deviations.push({ point: next(), count: next() });
  const isBestEffort = Boolean(flags & BEST_EFFORT);
  const isEndless = Boolean(flags & ENDLESS);
  return { nodeMajor, test, seed, maxLatencies, maxStallMs, isBestEffort, isEndless, callbacks, marks, deviations };
}
