import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { now } from '../monitor/clock.ts';
import { connectToAny } from './debug-port.ts';
import { hasUnreadWakeUp, listenersOf } from './event-loops.ts';
import { isRunning, type ProcessId } from './proc.ts';
import { stopAndClosePort } from './remote-agent.ts';

export const GUARD_COMMAND = 'close-debug-ports';
/** As a rule there is nothing left to do, so the guard loads loopscope only once its input has ended. */
const WAITER = 'child_process.spawnSync(process.execPath, process.argv.slice(1), { input: fs.readFileSync(0) })';
const POLL_MS = 50;
/** How long a port is waited for once nothing shows that a signal is still on its way. */
const GRACE_MS = 3000;

/** A process that may have a port to close. `known` are the links of its listeners from before the signal. */
type Duty = ProcessId & { key: string; known: string[] };

/**
 * A process that outlives `attach`, and closes the ports that `attach` has not: when it was killed, or when a target
 * is inside a native call and opens its port only later.
 */
export class Guard {
  readonly #duties = new Map<number, Duty>();
  #child: Promise<ChildProcessByStdio<Writable, null, null>> | undefined;

  /** Call before signalling. */
  async add(duty: Duty): Promise<void> {
    this.#duties.set(duty.pid, duty);
    await this.#update();
  }

  async remove(pid: number): Promise<void> {
    if (this.#duties.delete(pid)) await this.#update();
  }

  /** Ends the guard, or leaves it to finish what is left. */
  async finish(): Promise<void> {
    const child = await this.#child?.catch(() => undefined);
    if (!child) return;
    if (this.#duties.size > 0) {
      (child.stdin.end() as Socket).unref();
      return child.unref();
    }
    // Where Node is a container's first process, nothing would reap an orphan.
    if (child.kill('SIGKILL')) await once(child, 'exit');
  }

  async #update(): Promise<void> {
    const { stdin } = await (this.#child ??= startGuard());
    await new Promise((written) => stdin.write(`${JSON.stringify([...this.#duties.values()])}\n`, written));
  }
}

async function startGuard() {
  const child = spawn(process.execPath, ['-e', WAITER, import.meta.filename, GUARD_COMMAND], {
    cwd: '/',
    detached: true,
    env: { ...process.env, NODE_OPTIONS: '' },
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  try {
    await once(child, 'spawn');
  } catch (error) {
    const message = `Cannot start the process that would close the debug port (${messageOf(error)}), so no signal was sent. Free some memory or processes, and try again.`;
    throw new LoopscopeError('LOOPSCOPE_NO_GUARD', message, { cause: error });
  }
  child.stdin.on('error', () => {});
  return child;
}

async function closePortOf(duty: Duty): Promise<void> {
  const { pid, key, known } = duty;
  for (let deadline = now() + GRACE_MS; isRunning(duty) && now() < deadline; await sleep(POLL_MS)) {
    const isPending = hasUnreadWakeUp(pid);
    const opened = await connectToAny(listenersOf(pid).filter(({ link }) => !known.includes(link)));
    if (opened) {
      const { main } = opened.connection;
      // A process that is exiting waits for its debugger to leave.
      main.on('NodeRuntime.waitingForDisconnect', () => main.end());
      void main.post('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
      await stopAndClosePort(main, key);
      return opened.connection.close();
    }
    if (isPending) deadline = now() + GRACE_MS;
  }
}

/** The guard's own side. Its input ends when `attach` does, and the last whole line says what is left to do. */
export async function runGuard(): Promise<void> {
  const last = (await text(process.stdin)).split('\n').at(-2);
  await Promise.all((JSON.parse(last ?? '[]') as Duty[]).map(closePortOf));
}
