import { LoopscopeError } from '../../model/errors.ts';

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

function pathFrom(name: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  throw badOption(name, value, "a file's path");
}

const OPTIONS = {
  thresholdMs: ['LOOPSCOPE_THRESHOLD_MS', thresholdFrom],
  json: ['LOOPSCOPE_JSON', pathFrom],
  routes: ['LOOPSCOPE_ROUTES', switchFrom],
  source: ['LOOPSCOPE_SOURCE', switchFrom],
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
    const fromEnvironment = process.env[variable]?.trim();
    if (value !== undefined) return [name, parse(name, value)];
    return [name, fromEnvironment ? parse(variable, fromEnvironment) : undefined];
  });
  return Object.fromEntries(entries);
}
