// Evaluated inside a thread of the target, at whatever point that thread was interrupted. Node may be halfway through
// changing its own lists there, so anything that schedules work waits for a turn of the loop. No regular expression is
// used, as matching one would change what `RegExp.$1` holds for the interrupted code.
import type { Socket } from 'node:net';
import { plainCallSite } from '../monitor/host/call-stack.ts';
import type { CallSite } from '../monitor/messages.ts';

const STACK_DEPTH = 200;
/** How long the guard has to close the port, once `attach` has gone, before the agent does. */
const GUARDS_TURN_MS = 5000;

export type AgentOptions = {
  /** Names the agent on `globalThis`, and the inspector's function that sends to `attach`. */
  key: string;
  /** The agent stops beating after this long, whatever has become of `attach`. */
  lifeMs: number;
  /** `attach` opened the debug port, so it is the agent's to close. */
  ownsPort: boolean;
  /** The process was started with `--inspect-port=0`, which Node overwrites with the port that it gets. */
  hadAnyPort: boolean;
};

/** `at` is on the monotonic clock. */
export type AgentBeat = [at: number, idleMs: number, cpuMs: number];

/** `sites` are innermost first. `waitedMs` is how long the thread took to answer, which `attach` adds. */
export type StackSample = { at: number; sites: CallSite[]; inMicrotasks: boolean; waitedMs?: number };

export type AttachAgent = ReturnType<typeof createAgent>;

const host = process as NodeJS.Process & { _debugEnd(): void };

function now(): number {
  const [seconds, nanoseconds] = host.hrtime();
  return seconds * 1000 + nanoseconds / 1e6;
}

/** V8 settles this from a task of the event loop, without touching any state of Node's. */
function onNextTurn(callback: () => void): void {
  const { waitAsync } = Atomics as unknown as { waitAsync(this: void, ...args: unknown[]): { value: Promise<void> } };
  waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1)
    .value.then(callback)
    .catch(() => {});
}

function withProperty<T>(name: string, value: unknown, work: () => T): T {
  const original = Object.getOwnPropertyDescriptor(Error, name);
  // `Reflect` does not throw under --frozen-intrinsics.
  Reflect.defineProperty(Error, name, { value, configurable: true, writable: true });
  try {
    return work();
  } finally {
    if (original) Reflect.defineProperty(Error, name, original);
    else Reflect.deleteProperty(Error, name);
  }
}

/** The interrupted code's stack. Making a context for this, as the monitor does, would run too much of Node. */
function stack(): StackSample {
  const keepSites = (_error: Error, sites: NodeJS.CallSite[]) => sites;
  const sites = withProperty('prepareStackTrace', keepSites, () =>
    withProperty('stackTraceLimit', STACK_DEPTH, () => Error.prepareStackTrace === keepSites && new Error().stack),
  );
  const all: NodeJS.CallSite[] = Array.isArray(sites) ? sites : [];
  // The agent's own frames and built-in functions have no file.
  return {
    at: now(),
    sites: all.filter((site) => site.getFileName() && !site.isAsync()).map(plainCallSite),
    inMicrotasks: all.some((site) => site.getFunctionName() === 'runMicrotasks'),
  };
}

function createAgent({ key, lifeMs, ownsPort, hadAnyPort }: AgentOptions) {
  const endsAt = now() + lifeMs;
  const debugPort = hadAnyPort ? 0 : host.debugPort;
  let timer: NodeJS.Timeout | undefined;
  let waker: { enable(): void; disable(): void } | undefined;
  let hasStopped = false;
  let restoreFlags: (() => void) | undefined;

  const agent = {
    stack,
    timerFunction: (): unknown => timer && Reflect.get(timer, 'close'),

    usesSqlite: (): boolean =>
      (Reflect.get(host, 'moduleLoadList') as string[]).some((name) => name.endsWith('Binding sqlite')),

    /** Starting V8's profiler late can deadlock Node 22 while code may be moved (nodejs/node#65140). */
    prepareProfiler(): boolean {
      if (restoreFlags || !host.versions.node.startsWith('22.')) return true;
      const flags = host.execArgv.join(' ').replaceAll('_', '-');
      if (flags.includes('--no-compact-code-space')) return true;
      const v8 = host.getBuiltinModule?.('node:v8');
      if (!v8) return false;
      v8.setFlagsFromString('--no-compact-code-space');
      restoreFlags = () => v8.setFlagsFromString('--compact-code-space');
      return true;
    },

    /** Frees the usual port for the next process. A second signal then opens any free one. */
    releasePort(): void {
      host.debugPort = 0;
      host._debugEnd();
    },

    /** Each beat is a line that starts with `name`, sent to the socket at `path`. */
    startBeating(beatMs: number, path: string, name: string): void {
      // Before 20.16, evaluated code cannot load `node:net`, and has only the debug port.
      let send = Reflect.get(globalThis, key) as (line: string) => void;
      Reflect.deleteProperty(globalThis, key);
      let socket: Socket | undefined;
      let abandonedAt = Number.POSITIVE_INFINITY;
      function beat(): void {
        const at = now();
        if (at > abandonedAt + GUARDS_TURN_MS && !hasStopped) agent.stop();
        if (hasStopped || (at > endsAt && !socket?.destroyed)) {
          waker?.disable();
          socket?.destroy();
          return clearInterval(timer);
        }
        const { user, system } = host.cpuUsage();
        const { idleTime } = (performance as unknown as { nodeTiming: { idleTime: number } }).nodeTiming;
        send(`${name} ${at} ${idleTime} ${(user + system) / 1000}`);
      }
      onNextTurn(() => {
        if (hasStopped) return;
        socket = host.getBuiltinModule?.('node:net').connect(path).unref();
        socket?.on('error', () => {}).on('close', () => (abandonedAt = now()));
        if (socket) send = (line) => socket?.writable && socket.write(`${line}\n`);
        agent.prepareProfiler();
        // This one is outside the timer, so that a process without the usual globals meets no uncaught error.
        beat();
        timer = setInterval(beat, beatMs).unref();
        // Each sample interrupts the loop's wait, and libuv forgets that wait's idle time. Short waits keep it true.
        waker = host.getBuiltinModule?.('node:perf_hooks').monitorEventLoopDelay({ resolution: 1 });
        waker?.enable();
      });
    },

    stopBeating(): void {
      hasStopped = true;
    },

    stop(): void {
      agent.stopBeating();
      Reflect.deleteProperty(globalThis, Symbol.for(key));
      Reflect.deleteProperty(globalThis, key);
      restoreFlags?.();
      if (!ownsPort) return;
      host._debugEnd();
      host.debugPort = debugPort;
    },
  };
  return agent;
}

/** Returns Node's version. */
export function install(options: AgentOptions): string {
  const name = Symbol.for(options.key);
  if (!(name in globalThis))
    Object.defineProperty(globalThis, name, { value: createAgent(options), configurable: true });
  return host.versions.node;
}
