import type { Session } from 'node:inspector';
import type { Service } from './service.ts';

const CHECK_MS = 300;
const ALLOWED_GROWTH = 1.15;

/** Collects the watchdog's own garbage early. Its heap is far from its limit, so V8 would let it grow at the host's expense. */
export class OwnHeap implements Service {
  #session: Session | undefined;
  #checkAt = 0;
  #collectedTo = 0;

  onTick(at: number): void {
    if (at < this.#checkAt) return;
    this.#checkAt = at + CHECK_MS;
    if (process.memoryUsage().heapTotal < this.#collectedTo * ALLOWED_GROWTH) return;
    this.#session ??= connect();
    this.#session.post('HeapProfiler.collectGarbage', () => (this.#collectedTo = process.memoryUsage().heapTotal));
  }
}

/** A session with this thread alone, which the host cannot notice. */
function connect(): Session {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  return session;
}
