import type { Session } from 'node:inspector';
import { getHeapSpaceStatistics } from 'node:v8';
import type { Service } from './service.ts';

const CHECK_MS = 400;
const ALLOWED_GROWTH = 1.15;

const oldBytes = () =>
  getHeapSpaceStatistics().reduce(
    (sum, space) => sum + (space.space_name.startsWith('new') ? 0 : space.space_used_size),
    0,
  );

/** Collects the watchdog's own garbage early. Its heap is far from its limit, so V8 would let it grow at the host's expense. */
export class OwnHeap implements Service {
  #session: Session | undefined;
  #checkAt = 0;
  #collectedTo = 0;

  onTick(at: number): void {
    if (at < this.#checkAt) return;
    this.#checkAt = at + CHECK_MS;
    if (oldBytes() < this.#collectedTo * ALLOWED_GROWTH) return;
    this.#session ??= connect();
    this.#session.post('HeapProfiler.collectGarbage', () => (this.#collectedTo = oldBytes()));
  }
}

/** A session with this thread alone, which the host cannot notice. */
function connect(): Session {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  return session;
}
