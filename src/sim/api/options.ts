import { inspect } from 'node:util';
import { isDate } from 'node:util/types';
import { LoopscopeError } from '../../model/errors.ts';
import { IO_KINDS, type IoKind } from '../../model/trace.ts';
import type { Allowed, MaxLatencies, Test } from '../run/test.ts';

type OneOrMore<T> = T | readonly T[];

export interface CommonOptions<Context> {
  /** Repeats the failure that printed this string. `LOOPSCOPE_REPLAY` does the same. */
  replay?: string;
  /** Runs inside each schedule, before the body. What it returns is passed to the body and to `afterEach`. */
  beforeEach?: OneOrMore<() => Context | Promise<Context>>;
  /** Runs inside each schedule, after the body, however that ended. */
  afterEach?: OneOrMore<(context: Context) => unknown>;
  allow?: Allowed;
  /** How late one step of I/O may be, in whole milliseconds: for every kind, or for some. */
  maxLatencyMs?: number | Partial<MaxLatencies>;
  /** For how many whole milliseconds the process may be held up, as on a busy machine. 4 by default. */
  maxStallMs?: number;
  /** The date at which each run begins, as a `Date` or in milliseconds since 1970. By default, the real one. */
  now?: Date | number;
  /** A run that is not done after this many callbacks counts as a deadlock. */
  maxCallbacks?: number;
  /** Stops the work, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Where to write a page that steps through the failing run of a search or a replay. */
  html?: string;
}

export interface SimulateOptions<Context = void> extends CommonOptions<Context> {
  /** Picks a schedule and the random values of `Math` and `crypto`. Without it the schedule is the ordinary one. */
  seed?: number;
  /** Takes a stack for every promise, so that a deadlock late in a long run names its lines too. It is slow. */
  stacks?: boolean;
}

export interface ExploreOptions<Context = void> extends CommonOptions<Context> {
  /** The most schedules to try: 200, or no limit if `timeMs` is set. */
  runs?: number;
  /** The most real time to search for. */
  timeMs?: number;
  seed?: number;
  /** `'2/4'` takes the second quarter of the runs. */
  shard?: string;
  /** Whether to show progress on stderr. By default, only if that is a terminal. */
  progress?: boolean;
}

const MAX_SEED = 2 ** 32 - 1;
const MAX_LATENCY_MS = 86_400_000;

interface Rule {
  readonly wants: string;
  accepts(value: unknown): boolean;
  /** For a value that is an object. */
  readonly fields?: Rules;
}
type Rules = Readonly<Record<string, Rule>>;

const isRecord = (value: unknown): value is object => typeof value === 'object' && !!value && !Array.isArray(value);
const isText = (value: unknown): boolean => typeof value === 'string' && value !== '';

const whole = (least: number, most = Number.MAX_SAFE_INTEGER): Rule => ({
  wants: `a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ' up'}`,
  accepts: (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
});

const flag: Rule = { wants: 'true or false', accepts: (value) => typeof value === 'boolean' };
const flagOrList: Rule = {
  wants: 'true, false or an array of strings',
  accepts: (value) => flag.accepts(value) || (Array.isArray(value) && value.every(isText)),
};
const connections: Rule = {
  wants: "true, false or an array such as [5432, 'db:5432']",
  accepts: (value) =>
    flag.accepts(value) || (Array.isArray(value) && value.every((each) => isText(each) || Number.isInteger(each))),
};
const hooks: Rule = {
  wants: 'a function or an array of functions',
  accepts: (value) => [value].flat().every((hook) => typeof hook === 'function'),
};
const latency = whole(0, MAX_LATENCY_MS);

export function parseShard(text: unknown): { index: number; count: number } | undefined {
  const [, index, count] = (typeof text === 'string' && /^(\d+)\/(\d+)$/.exec(text.trim())?.map(Number)) || [];
  return index && count && index <= count ? { index, count } : undefined;
}

const COMMON_RULES: Rules = {
  seed: whole(0, MAX_SEED),
  replay: { wants: 'the string that a failure printed', accepts: (value) => typeof value === 'string' },
  beforeEach: hooks,
  afterEach: hooks,
  allow: {
    wants: 'an object such as { connections: true }',
    accepts: isRecord,
    fields: { connections, ownServers: flag, childProcesses: flag, escapes: flagOrList, writes: flagOrList },
  },
  maxLatencyMs: {
    wants: `${latency.wants}, or an object such as { fs: 100 }`,
    accepts: (value) => isRecord(value) || latency.accepts(value),
    fields: Object.fromEntries(IO_KINDS.map((kind) => [kind, latency])),
  },
  maxStallMs: latency,
  now: {
    wants: 'a valid Date, or milliseconds since 1970',
    accepts: (value) => (isDate(value) || typeof value === 'number') && !Number.isNaN(new Date(value).getTime()),
  },
  maxCallbacks: whole(1),
  signal: { wants: 'an AbortSignal', accepts: (value) => isRecord(value) && 'aborted' in value },
  html: { wants: 'the path of a file', accepts: isText },
};

const RULES = {
  simulate: { ...COMMON_RULES, stacks: flag },
  explore: {
    runs: whole(1),
    timeMs: { wants: 'a number above 0', accepts: (value) => Number.isFinite(value) && (value as number) > 0 },
    shard: { wants: "a string such as '2/4', counting from 1", accepts: (value) => Boolean(parseShard(value)) },
    progress: flag,
    ...COMMON_RULES,
  },
} satisfies Record<string, Rules>;

const badOption = (message: string) => new LoopscopeError('LOOPSCOPE_BAD_OPTION', message);
const shown = (value: unknown) => inspect(value, { depth: 1, maxStringLength: 60, maxArrayLength: 5 });

function checkFields(caller: string, prefix: string, values: object, rules: Rules): void {
  for (const [name, value] of Object.entries(values)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) throw badOption(`${caller}() has no option ${prefix}${name}. Use ${Object.keys(rules).join(', ')}.`);
    if (value === undefined) continue;
    if (!rule.accepts(value)) throw badOption(`The option ${prefix}${name} is ${shown(value)}. Pass ${rule.wants}.`);
    if (rule.fields && isRecord(value)) checkFields(caller, `${name}.`, value, rule.fields);
  }
}

const listOf = <T>(value: OneOrMore<T> | undefined) => (value ? ([value].flat() as T[]) : []);

/** Checks the arguments of `simulate` or `explore`. */
export function testOf(caller: keyof typeof RULES, realm: typeof globalThis, body: unknown, options: unknown): Test {
  if (typeof body !== 'function')
    throw badOption(`The body is ${shown(body)}. Pass a function, as in ${caller}(async () => { ... }).`);
  if (!isRecord(options)) throw badOption(`The options are ${shown(options)}. Pass an object, such as { seed: 1 }.`);
  checkFields(caller, '', options, RULES[caller]);
  const { beforeEach, afterEach, allow, now } = options as CommonOptions<unknown>;
  const epochMs = now === undefined ? undefined : new Date(now).getTime();
  return {
    realm,
    body: body as Test['body'],
    beforeEach: listOf(beforeEach),
    afterEach: listOf(afterEach),
    allow,
    epochMs,
  };
}

export function maxLatenciesOf(option: CommonOptions<unknown>['maxLatencyMs'], defaultMs: number): MaxLatencies {
  const msOf = (kind: IoKind) => (typeof option === 'number' ? option : (option?.[kind] ?? defaultMs));
  return Object.fromEntries(IO_KINDS.map((kind) => [kind, msOf(kind)])) as MaxLatencies;
}
