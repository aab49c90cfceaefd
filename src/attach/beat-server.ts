import { EventEmitter } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { AgentBeat } from './agent.ts';

/** Undefined for a line that is no beat. */
function parseBeat(text: string): [key: string, beat: AgentBeat] | undefined {
  const [key = '', ...numbers] = text.split(' ');
  const beat = numbers.map(Number);
  return beat.length === 3 && beat.every(Number.isFinite) ? [key, beat as AgentBeat] : undefined;
}

/**
 * Receives the agents' beats, and emits each under its agent's name. They do not come through the debug port, as Node
 * can crash if it sends there just as the client hangs up. Anyone can connect, but only an agent knows a name.
 */
export class BeatServer extends EventEmitter {
  readonly path: string;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer((socket) => {
    this.#sockets.add(socket.on('error', () => {}));
    createInterface({ input: socket })
      .on('error', () => {})
      .on('line', (line) => this.receive(line));
  });

  constructor(name: string) {
    super();
    this.path = `\0${name}`;
    this.#server.listen(this.path);
  }

  receive(line: string): void {
    const [name, beat] = parseBeat(line) ?? [];
    if (name) this.emit(`beat ${name}`, beat);
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}
