import { type ChildProcess, spawn } from 'node:child_process';

const RELAYED = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

/**
 * Node does not say whether a signal was sent to this process or to its whole group, as Ctrl-C is. So an idle `cat`
 * stays in the group: any such signal ends it, and otherwise it still echoes.
 */
class GroupWitness {
  readonly #process = spawn('/bin/sh', ['-c', 'ulimit -c 0; exec cat'], { stdio: ['pipe', 'pipe', 'ignore'] });
  readonly #endedBy = new Promise<NodeJS.Signals | null>((resolve) => {
    this.#process.on('exit', (_status, signal) => resolve(signal)).on('error', () => resolve(null));
  });

  async alsoGot(signal: NodeJS.Signals): Promise<boolean> {
    const echo = new Promise((resolve) => this.#process.stdout.once('data', resolve));
    this.#process.stdin.on('error', () => {}).write('\n');
    return (await Promise.race([this.#endedBy, echo])) === signal;
  }

  stop(): void {
    this.#process.kill('SIGKILL');
  }
}

/** Passes on each signal that the child did not get itself: many servers take a second one as "stop at once". */
export function relaySignals(child: ChildProcess): () => void {
  // On Windows, the only signals that can be heard come from the console, which sends them to the child too.
  let witness = process.platform === 'win32' ? undefined : new GroupWitness();
  const relay = async (signal: NodeJS.Signals) => {
    const asked = witness;
    if (!asked) return;
    witness = new GroupWitness();
    if (!(await asked.alsoGot(signal))) child.kill(signal);
    asked.stop();
  };
  for (const signal of RELAYED) process.on(signal, relay);
  return () => {
    for (const signal of RELAYED) process.off(signal, relay);
    witness?.stop();
  };
}
