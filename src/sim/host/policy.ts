import { LoopscopeError } from '../../model/errors.ts';
import type { Loop } from '../loop/loop.ts';
import { realDepth } from '../node/real.ts';
import { currentLoop } from './active-run.ts';

/** What simulated code may do beyond its own process. */
export interface Allow {
  /** Changing files: anywhere, nowhere, or only in these folders. */
  readonly writes?: boolean | readonly string[];
  /** Starting other processes, and sending them signals. */
  readonly childProcesses?: boolean;
  /** Reaching servers outside the simulation: any, none, or these, each a `host:port`, host, port or socket path. */
  readonly connections?: boolean | readonly (string | number)[];
  /** Reaching servers that this thread started before the run. They then answer on the virtual loop. */
  readonly ownServers?: boolean;
}

/** One call that was not allowed. */
export interface Refusal {
  readonly permission: keyof Allow;
  /** Names the call and what it would have done. */
  readonly what: string;
  /** The narrowest entry of the permission's list that would allow it. */
  readonly target: string | undefined;
}

interface Policy {
  allow(): Required<Allow> | undefined;
  /** Told of each refusal, which the program could otherwise catch and hide. */
  report(error: LoopscopeError): void;
}

const RUN_DEFAULTS: Required<Allow> = { writes: true, childProcesses: false, connections: false, ownServers: false };

const runAccess = (): { allow: Required<Allow>; error?: LoopscopeError } => ({ allow: RUN_DEFAULTS });
/** For all code on the thread. */
let processPolicy: Policy | undefined;
/** For code outside any run. */
let outerPolicy: Policy | undefined;

/** Kept beside the error, as runners print an error's own properties. */
export const refusalsOf = new WeakMap<object, Refusal[]>();

function withDefaults(allow: Allow, defaults: Required<Allow>): Required<Allow> {
  return {
    writes: allow.writes ?? defaults.writes,
    childProcesses: allow.childProcesses ?? defaults.childProcesses,
    connections: allow.connections ?? defaults.connections,
    ownServers: allow.ownServers ?? defaults.ownServers,
  };
}

/** Unless set, a run may write anywhere, and may neither start processes nor connect to the outside. */
export function setAccess(loop: Loop, allow: Allow): void {
  loop.local(runAccess).allow = withDefaults(allow, RUN_DEFAULTS);
}

const FLAGS: Record<keyof Allow, string> = {
  writes: '--allow-writes',
  childProcesses: '--allow-child-processes',
  connections: '--allow-connections',
  ownServers: '--allow-connections',
};

export function setProcessAccess(allow: Allow, report: Policy['report']): void {
  const whole = withDefaults(allow, { ...RUN_DEFAULTS, writes: false });
  processPolicy = { allow: () => whole, report };
}

/** Holds the code between runs to a policy too, such as a suite's hooks. */
export function setOuterPolicy(policy: Policy): void {
  outerPolicy = policy;
}

/** What the calling code may do, or nothing if it is not being watched. */
export function currentAllow(): Required<Allow> | undefined {
  if (realDepth > 0) return undefined;
  return processPolicy?.allow() ?? currentLoop()?.local(runAccess).allow ?? outerPolicy?.allow();
}

/** The narrowest `allow` that has what the run was given and what it was refused. */
function allowText(refusals: readonly Refusal[], given: Required<Allow>): string {
  const fields = [...new Set(refusals.map(({ permission }) => permission))].map((permission) => {
    const targets = refusals.filter((each) => each.permission === permission).map(({ target }) => target);
    if (targets.includes(undefined)) return `${permission}: true`;
    const earlier = given[permission];
    const list = new Set([...(typeof earlier === 'boolean' ? [] : earlier), ...targets]);
    return `${permission}: [${Array.from(list, (each) => `'${String(each).replaceAll(/['\\]/g, '\\$&')}'`).join(', ')}]`;
  });
  return `{ ${fields.join(', ')} }`;
}

function refusalError(refusals: Refusal[], howToAllow: string): LoopscopeError {
  const whats = [...new Set(refusals.map(({ what }) => what))].join('; ');
  const error = new LoopscopeError('LOOPSCOPE_REFUSED', `Refused: ${whats}. To let it, ${howToAllow}.`);
  refusalsOf.set(error, refusals);
  return error;
}

/** Ends the run, and gives the error for the call to throw. */
export function refusal(permission: keyof Allow, what: string, target?: string): LoopscopeError {
  const access = processPolicy ? undefined : currentLoop()?.local(runAccess);
  if (!access) return report(refusalError([{ permission, what, target }], `pass ${FLAGS[permission]}`));
  const first = access.error;
  const refusals = [...((first && refusalsOf.get(first)) ?? []), { permission, what, target }];
  const error = refusalError(refusals, `set allow: ${allowText(refusals, access.allow)}`);
  if (!first) return report((access.error = error));
  // The run fails with its first error, which so comes to list all that was refused before it ended.
  Object.assign(first, { stack: first.stack?.replace(first.message, () => error.message), message: error.message });
  refusalsOf.set(first, refusals);
  return first;
}

/** For an API that the virtual loop cannot run faithfully. */
export function unsupported(what: string, instead: string): LoopscopeError {
  return report(new LoopscopeError('LOOPSCOPE_UNSUPPORTED', `${what} cannot run on the virtual loop. ${instead}`));
}

function report(error: LoopscopeError): LoopscopeError {
  const loop = currentLoop();
  if (processPolicy) processPolicy.report(error);
  else if (loop) loop.fail(error);
  else outerPolicy?.report(error);
  return error;
}
