import { LoopscopeError } from '../../model/errors.ts';
import { environmentValue } from './pm2.ts';

export const DEFAULT_THRESHOLD_MS = 50;
const MIN_THRESHOLD_MS = 5;

/** An option that is left out takes its value from the environment variable named beside it. */
export type MonitorOptions = {
  /** The shortest stall to report; 50 by default. `LOOPSCOPE_THRESHOLD_MS` */
  thresholdMs?: number | undefined;
  /** A recording to append to. `LOOPSCOPE_JSON` */
  json?: string | undefined;
  /** Follow each request, to give findings a route. It costs throughput. `LOOPSCOPE_ROUTES` */
  routes?: boolean | undefined;
  /** Put source lines, which can hold secrets, into findings. `LOOPSCOPE_SOURCE` */
  source?: boolean | undefined;
  /** `fast` keeps sampling closely beside native code that sleeps, which can cut its sleeps short. `LOOPSCOPE_SAMPLING` */
  sampling?: 'safe' | 'fast' | undefined;
  /** The status server's port; 0 picks a free one. Without it there is no server. `LOOPSCOPE_PORT` */
  port?: number | undefined;
  /** The status server's address; `127.0.0.1` by default. `LOOPSCOPE_HOST` */
  host?: string | undefined;
  /** `/live` fails once the loop has been stuck for longer; 30,000 by default. `LOOPSCOPE_LIVE_MAX_BLOCKED_MS` */
  liveMaxBlockedMs?: number | undefined;
  /** `/ready` fails while the loop has been stuck for longer; 3,000 by default. `LOOPSCOPE_READY_MAX_BLOCKED_MS` */
  readyMaxBlockedMs?: number | undefined;
  /** `/ready` waits for a server on each of these ports; with `[]`, for no server. `LOOPSCOPE_READY_PORTS` */
  readyPorts?: readonly number[] | undefined;
  /** `/ready` fails while the median delay is higher; off by default. `LOOPSCOPE_READY_MAX_DELAY_MS` */
  readyMaxDelayMs?: number | undefined;
  /** Write a one-line delay summary to stderr this often; off by default. `LOOPSCOPE_SUMMARY_MS` */
  summaryMs?: number | undefined;
};

export function badOption(name: string, value: unknown, wanted: string): LoopscopeError {
  return new LoopscopeError(
    'LOOPSCOPE_BAD_OPTION',
    `${name} is ${JSON.stringify(String(value))}. Set it to ${wanted}.`,
  );
}

export function thresholdFrom(name: string, value: unknown): number {
  const ms = Number(value);
  if (Number.isFinite(ms) && ms >= MIN_THRESHOLD_MS) return ms;
  throw badOption(name, value, `a number of milliseconds, ${MIN_THRESHOLD_MS} or more`);
}

function switchFrom(name: string, value: unknown): boolean {
  if (/^(?:1|true|yes|on)$/i.test(String(value))) return true;
  if (/^(?:0|false|no|off)$/i.test(String(value))) return false;
  throw badOption(name, value, 'true or false');
}

function samplingFrom(name: string, value: unknown): string {
  if (value === 'safe' || value === 'fast') return value;
  throw badOption(name, value, 'safe or fast');
}

function pathFrom(name: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  throw badOption(name, value, "a file's path");
}

const wholeNumber = (what: string, min: number, max: number) => (name: string, value: unknown) => {
  if (/^\d+$/.test(String(value)) && Number(value) >= min && Number(value) <= max) return Number(value);
  throw badOption(name, value, `${what} from ${min} to ${max}`);
};
const msFrom = (min: number) => wholeNumber('a whole number of milliseconds', min, 86_400_000);

function portsFrom(name: string, value: unknown): number[] {
  const ports: unknown[] = Array.isArray(value) ? value : value === 'none' ? [] : String(value).split(/\s*,\s*/);
  return ports.map((port) => wholeNumber('"none", or a list of ports', 1, 65_535)(name, port));
}

function hostFrom(name: string, value: unknown): string {
  const isName = (text: string) => /^[\w.-]+$/.test(text) || process.getBuiltinModule('node:net').isIPv6(text);
  if (typeof value === 'string' && isName(value)) return value;
  throw badOption(name, value, 'an address or host name, such as 0.0.0.0');
}

const OPTIONS = {
  thresholdMs: ['LOOPSCOPE_THRESHOLD_MS', thresholdFrom],
  json: ['LOOPSCOPE_JSON', pathFrom],
  routes: ['LOOPSCOPE_ROUTES', switchFrom],
  source: ['LOOPSCOPE_SOURCE', switchFrom],
  sampling: ['LOOPSCOPE_SAMPLING', samplingFrom],
  port: ['LOOPSCOPE_PORT', wholeNumber('a port', 0, 65_535)],
  host: ['LOOPSCOPE_HOST', hostFrom],
  liveMaxBlockedMs: ['LOOPSCOPE_LIVE_MAX_BLOCKED_MS', msFrom(100)],
  readyMaxBlockedMs: ['LOOPSCOPE_READY_MAX_BLOCKED_MS', msFrom(100)],
  readyPorts: ['LOOPSCOPE_READY_PORTS', portsFrom],
  readyMaxDelayMs: ['LOOPSCOPE_READY_MAX_DELAY_MS', msFrom(1)],
  summaryMs: ['LOOPSCOPE_SUMMARY_MS', msFrom(100)],
} as const satisfies Record<keyof MonitorOptions, readonly [string, (name: string, value: unknown) => unknown]>;

/** Checks the options, and fills in from the environment those left out. */
export function resolveOptions(given: MonitorOptions): MonitorOptions {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(OPTIONS, name));
  if (unknown) {
    throw new LoopscopeError(
      'LOOPSCOPE_BAD_OPTION',
      `There is no option "${unknown}". Use ${Object.keys(OPTIONS).join(', ')}.`,
    );
  }
  const entries = Object.entries(OPTIONS).map(([name, [variable, parse]]) => {
    const value = given[name as keyof MonitorOptions];
    const fromEnvironment = environmentValue(variable);
    if (value !== undefined) return [name, parse(name, value)];
    // Kubernetes sets LOOPSCOPE_PORT to a URL for a Service that is named loopscope.
    const isSet = fromEnvironment && !/^(?:tcp|udp|sctp):\/\//.test(fromEnvironment);
    return [name, isSet ? parse(variable, fromEnvironment) : undefined];
  });
  return Object.fromEntries(entries);
}
