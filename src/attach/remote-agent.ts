import agentScript from 'embed:./agent.ts';
import type { Runtime } from 'node:inspector';
import { exportsOf } from '../monitor/pending/inspect-holders.ts';
import type { AttachAgent, AgentOptions } from './agent.ts';
import type { ThreadSession } from './session.ts';

const agentNamed = (key: string) => `globalThis[Symbol.for(${JSON.stringify(key)})]`;

async function evaluate<Value>(session: ThreadSession, expression: string): Promise<Value | undefined> {
  const params = { expression, returnByValue: true, silent: true, disableBreaks: true };
  const answer = await session.post<Runtime.EvaluateReturnType>('Runtime.evaluate', params);
  return answer?.exceptionDetails ? undefined : answer?.result.value;
}

/** Calls the agent in one thread of the target. Each call resolves to undefined if it fails. */
export class RemoteAgent {
  readonly session: ThreadSession;
  readonly key: string;

  constructor(session: ThreadSession, key: string) {
    this.session = session;
    this.key = key;
  }

  /** Resolves to Node's version. */
  install(options: Omit<AgentOptions, 'key'>): Promise<string | undefined> {
    return evaluate(
      this.session,
      `${exportsOf(agentScript)}.install(${JSON.stringify({ ...options, key: this.key })})`,
    );
  }

  /** Closes the debug port if told to, whether or not the agent was ever installed. */
  stop(closesPort: boolean): Promise<unknown> {
    return evaluate(this.session, `${agentNamed(this.key)}?.stop();${closesPort ? 'process._debugEnd()' : ''}`);
  }

  expressionFor<Name extends keyof AttachAgent>(name: Name, ...args: Parameters<AttachAgent[Name]>): string {
    return `${agentNamed(this.key)}.${name}(...${JSON.stringify(args)})`;
  }

  call<Name extends keyof AttachAgent>(name: Name, ...args: Parameters<AttachAgent[Name]>) {
    return evaluate<ReturnType<AttachAgent[Name]>>(this.session, this.expressionFor(name, ...args));
  }
}
