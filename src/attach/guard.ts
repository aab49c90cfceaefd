import { type ChildProcess, fork, type SendHandle } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { now } from '../monitor/clock.ts';
import { connectToAny } from './debug-port.ts';
import { hasUnreadWakeUp, listenersOf } from './event-loops.ts';
import { isRunning, type ProcessId } from './proc.ts';
import { RemoteAgent } from './remote-agent.ts';
import type { DebugConnection, SocketHandle } from './session.ts';

export const GUARD_COMMAND = 'close-debug-ports';
const POLL_MS = 50;
/** How long a port is waited for once nothing shows that a signal is still on its way. */
const GRACE_MS = 3000;

/** A process to clean up. `known` are the links of its listeners that are not the debugger. */
type Duty = ProcessId & { key: string; known: string[]; ownsPort: boolean };
/** `pid` is the process that the message's handle, if it has one, is connected to. */
type Message = { pid: number; duties: Duty[] };
type GuardProcess = { child: ChildProcess; exited: Promise<unknown> };

/**
 * A process that outlives `attach`, and closes the ports that `attach` has not: when it was killed, or when a target
 * is inside a native call and opens its port only later.
 */
export class Guard {
  readonly #duties = new Map<number, Duty>();
  #process: Promise<GuardProcess> | undefined;

  /** Call before signalling. */
  async add(duty: Duty): Promise<void> {
    this.#duties.set(duty.pid, duty);
    await this.#send(duty.pid);
  }

  /**
   * Call before the first command. Node crashes if its debugger hangs up just as an answer is sent (nodejs/node#34833).
   * With a copy of the socket in the guard, killing `attach` does not hang up.
   */
  async share(pid: number, connection: DebugConnection): Promise<void> {
    await this.#send(pid, connection.handle);
  }

  async remove(pid: number): Promise<void> {
    if (this.#duties.delete(pid)) await this.#send(pid);
  }

  /** Ends the guard, or leaves it to finish what is left. */
  async finish(): Promise<void> {
    const { child, exited } = (await this.#process?.catch(() => undefined)) ?? {};
    if (!child) return;
    if (this.#duties.size > 0) {
      if (child.connected) child.disconnect();
      return child.unref();
    }
    // Where Node is a container's first process, nothing would reap an orphan.
    if (child.kill('SIGKILL')) await exited;
  }

  async #send(pid: number, handle?: SocketHandle): Promise<void> {
    const { child, exited } = await (this.#process ??= startGuard());
    const message: Message = { pid, duties: [...this.#duties.values()] };
    // A message waits until the guard has taken the handle before it, which a guard that was killed never does.
    await Promise.race([exited, new Promise((sent) => child.send(message, handle as SendHandle, sent))]);
  }
}

async function startGuard(): Promise<GuardProcess> {
  const child = fork(import.meta.filename, [GUARD_COMMAND], {
    cwd: '/',
    detached: true,
    env: { ...process.env, NODE_OPTIONS: '' },
    execArgv: [],
    stdio: 'ignore',
  });
  try {
    await once(child, 'spawn');
  } catch (error) {
    const message = `Cannot start the process that cleans up if attach is killed (${messageOf(error)}), so nothing was watched. Free some memory or processes, and try again.`;
    throw new LoopscopeError('LOOPSCOPE_NO_GUARD', message, { cause: error });
  }
  return { child: child.on('error', () => {}), exited: new Promise((resolve) => child.once('exit', resolve)) };
}

/** `shared` are the connections that `attach` has left open. */
async function cleanUp(duty: Duty, shared: SocketHandle[]): Promise<void> {
  const { pid, key, known, ownsPort } = duty;
  const hangUp = () => shared.splice(0).forEach((handle) => handle.close());
  for (let deadline = now() + GRACE_MS; isRunning(duty) && now() < deadline; await sleep(POLL_MS)) {
    const isPending = hasUnreadWakeUp(pid);
    const opened = await connectToAny(listenersOf(pid).filter(({ link }) => !known.includes(link)));
    if (opened) {
      const { main } = opened.connection;
      const agent = new RemoteAgent(main, key);
      // A process that is exiting waits for its debugger to leave.
      main.on('NodeRuntime.waitingForDisconnect', () => main.end());
      void main.post('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
      // Commands are answered in order, so after this one nothing more is sent to `attach`.
      await agent.call('stopBeating');
      hangUp();
      await agent.stop(ownsPort);
      return opened.connection.close();
    }
    // A process that is closing its port, or exiting, is blocked until every connection has ended.
    hangUp();
    if (isPending) deadline = now() + GRACE_MS;
  }
}

/** The guard's own side. The channel closes when `attach` ends, and the last message says what is left to do. */
export async function runGuard(): Promise<void> {
  let duties: Duty[] = [];
  const shared: { pid: number; handle: SocketHandle }[] = [];
  process.on('message', (message: Message, handle) => {
    duties = message.duties;
    if (handle) shared.push({ pid: message.pid, handle: handle as SocketHandle });
  });
  await once(process, 'disconnect');
  const handlesOf = (duty: Duty) => shared.flatMap(({ pid, handle }) => (pid === duty.pid ? handle : []));
  await Promise.all(duties.map((duty) => cleanUp(duty, handlesOf(duty))));
}
