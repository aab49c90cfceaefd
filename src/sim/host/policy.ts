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
}

interface Policy {
  readonly allow: Required<Allow>;
  /** Told of each refusal, which the program could otherwise catch and hide. */
  readonly report: (error: LoopscopeError) => void;
  readonly howToAllow: (permission: keyof Allow) => string;
}

const RUN_DEFAULTS: Required<Allow> = { writes: true, childProcesses: false, connections: false };

const runAccess = (): { allow: Required<Allow> } => ({ allow: RUN_DEFAULTS });
let processPolicy: Policy | undefined;

function withDefaults(allow: Allow, defaults: Required<Allow>): Required<Allow> {
  return {
    writes: allow.writes ?? defaults.writes,
    childProcesses: allow.childProcesses ?? defaults.childProcesses,
    connections: allow.connections ?? defaults.connections,
  };
}

/** Unless set, a run may write anywhere, and may neither start processes nor connect to the outside. */
export function setAccess(loop: Loop, allow: Allow): void {
  loop.local(runAccess).allow = withDefaults(allow, RUN_DEFAULTS);
}

const FLAGS = {
  writes: '--allow-writes',
  childProcesses: '--allow-child-processes',
  connections: '--allow-connections',
};

export function setProcessAccess(allow: Allow, report: Policy['report']): void {
  processPolicy = {
    allow: withDefaults(allow, { ...RUN_DEFAULTS, writes: false }),
    report,
    howToAllow: (permission) => `To let it, pass ${FLAGS[permission]}.`,
  };
}

/** What the calling code may do, or nothing if it is not being watched. */
export function currentAllow(): Required<Allow> | undefined {
  if (realDepth > 0) return undefined;
  return processPolicy?.allow ?? currentLoop()?.local(runAccess).allow;
}

/** Ends the run, and gives the error for the call to throw. `what` names the call and its target. */
export function refusal(permission: keyof Allow, what: string): LoopscopeError {
  const howToAllow = processPolicy?.howToAllow(permission) ?? `To let it, set allow: { ${permission}: true }.`;
  return report(new LoopscopeError('LOOPSCOPE_REFUSED', `Refused: ${what}. ${howToAllow}`));
}

/** For an API that the virtual loop cannot run faithfully. */
export function unsupported(what: string, instead: string): LoopscopeError {
  return report(new LoopscopeError('LOOPSCOPE_UNSUPPORTED', `${what} cannot run on the virtual loop. ${instead}`));
}

function report(error: LoopscopeError): LoopscopeError {
  if (processPolicy) processPolicy.report(error);
  else currentLoop()?.fail(error);
  return error;
}
