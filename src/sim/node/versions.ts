// Every difference between releases of Node that has to be told by version. Any other is told by what is there.
import { AsyncLocalStorage } from 'node:async_hooks';

const numbersOf = (version: string) => version.split('.').map((part) => Number.parseInt(part, 10));
const [major = 0, minor = 0] = numbersOf(process.versions.node);
const [, libuvMinor = 0] = numbersOf(process.versions.uv);

export const NODE_MAJOR = major;

/** For each release line, the newest minor release that the model's tests have passed on. */
const NEWEST_TESTED: Readonly<Record<number, number>> = { 20: 20, 22: 24, 24: 24, 26: 15 };

export const isTestedNode = minor <= (NEWEST_TESTED[major] ?? -1);

export const NODE_TRAITS = {
  /**
   * `Environment::CheckImmediate` drains ticks and microtasks before the first immediate. From Node 26 it does so only
   * if a native immediate is queued. The difference shows after a handled throw.
   */
  checkAlwaysOpensWithDrain: major <= 24,
  /** `opendir` and the methods of its handle report a failure in a last argument. Later releases throw. */
  dirCallsReportInArgument: major === 20,
  /** Before libuv 1.52, `uv__stream_io` takes a short read from a socket that has hung up as its end. */
  shortReadEndsHungUpSocket: libuvMinor < 52,
  /** V8 carries the store of an `AsyncLocalStorage` across promises, with no hook. The default from Node 24. */
  hasContextFrames: !('_enable' in AsyncLocalStorage.prototype),
} as const;
