// Names an operation in the application's terms: the call that led to it, its request, and which call of that line.
import { callAt, isMinified } from '../../source/line-calls.ts';
import { readSource } from '../../source/text.ts';
import { ANSWER, servedCallOf } from '../host/served-call.ts';
import {
  at,
  type Captured,
  type CallerFrame,
  directSiteOf,
  isDependency,
  parseFrames,
  placeText,
} from '../host/site.ts';
import type { Operation } from '../loop/operation.ts';
import type { Alternative } from '../loop/scheduler.ts';
import { forReal } from '../node/real.ts';

/** How far back to look for the application's line, from one callback to the one that scheduled it. */
const MAX_ORIGINS = 200;
const POSITION = /[^\s(]+:\d+:\d+/g;

/** One call that the application made, which may lead to many operations. */
export interface Call {
  /** The application's frames, innermost first. */
  readonly frames: readonly CallerFrame[];
  /** The call in whose callback this one was made. */
  readonly parent: Call | undefined;
  readonly request: string | undefined;
  /** It went to a library, and not straight to Node. */
  readonly isToLibrary: boolean;
  /** The same for calls of one line that took the same way into Node. */
  readonly kind: string;
  /** The same in every schedule that makes this call. */
  readonly key: number;
  readonly generation: number;
}

/** Gives small numbers for texts, so that a key stays short however many calls led to it. */
export type Keys = Map<string, number>;

const placeOf = ({ file, line }: CallerFrame) => `${file}:${line}`;

const byAncestry = (a: Call, b: Call): number =>
  a.generation - b.generation || (a.parent === b.parent ? a.key - b.key : byAncestry(a.parent!, b.parent!));

/** The nearest line that led to `call` and not to all of `others`. It goes back for as long as they took one way. */
function callerApart(call: Call, others: readonly Call[]): CallerFrame | undefined {
  const differs = (frame: CallerFrame, depth: number) =>
    others.some(({ frames }) => frames[depth] && placeOf(frames[depth]) !== placeOf(frame));
  const own = call.frames.find(differs);
  const { parent } = call;
  if (own || !parent || others.some((other) => other.parent?.kind !== parent.kind)) return own;
  return callerApart(
    parent,
    others.map((other) => other.parent!),
  );
}

/** The calls of one run. */
export class Identities {
  readonly #keys: Keys;
  readonly #ofSite = new Map<Captured, Call | undefined>();
  readonly #byKind = new Map<string, Call[]>();
  readonly #counts = new Map<string, number>();
  readonly #sources = new Map<string, string[] | undefined>();

  /** Runs that share `keys` can be compared. */
  constructor(operations: readonly Alternative[], keys: Keys = new Map()) {
    this.#keys = keys;
    const sites = operations.flatMap(({ site }) => (site ? (servedCallOf(site) ?? (site as Captured)) : []));
    for (const site of sites.sort((a, b) => a.order! - b.order!)) this.callOf(site);
  }

  callOf(site: unknown, originsLeft = MAX_ORIGINS): Call | undefined {
    const captured = site as Captured | undefined;
    if (!captured || originsLeft === 0) return undefined;
    if (!this.#ofSite.has(captured)) this.#ofSite.set(captured, this.#findCall(captured, originsLeft));
    return this.#ofSite.get(captured);
  }

  #findCall(site: Captured, originsLeft: number): Call | undefined {
    const served = servedCallOf(site);
    if (served) return this.callOf(served, originsLeft - 1);
    const parent = this.callOf(site.origin, originsLeft - 1);
    const all = parseFrames(site);
    const frames = all.filter((frame) => !isDependency(frame));
    const [first] = frames;
    // Without a frame of its own, or with only the `await` of that call, it is a further step of the earlier call.
    if (!first || (first.isAwaiting && parent && placeOf(parent.frames[0]!) === placeOf(first))) return parent;
    // Only positions count, as V8 gives a function another name once it has optimized it.
    const inner = String(site.stack).split(placeOf(first))[0]!.match(POSITION) ?? [];
    const kind = [placeOf(first), ...inner].join();
    const signature = [parent?.key, kind, ...frames.map((frame) => `${placeOf(frame)}:${frame.column}`)].join();
    const count = (this.#counts.get(signature) ?? 0) + 1;
    const text = `${signature} ${count}`;
    this.#counts.set(signature, count);
    if (!this.#keys.has(text)) this.#keys.set(text, this.#keys.size);
    const generation = (parent?.generation ?? 0) + 1;
    const call = {
      frames,
      parent,
      request: site.requestName,
      isToLibrary: first !== all[0],
      kind,
      key: this.#keys.get(text)!,
      generation,
    };
    if (!this.#byKind.get(kind)?.push(call)) this.#byKind.set(kind, [call]);
    return call;
  }

  /** As the call is written: `cache.set`. */
  #calleeOf({ file, line, column }: CallerFrame): string | null {
    if (!this.#sources.has(file)) this.#sources.set(file, forReal(() => readSource(file))?.split(/\r\n|[\r\n]/));
    const text = this.#sources.get(file)?.[line - 1];
    return text === undefined || isMinified(text) ? null : callAt(text, column - 1);
  }

  /** Calls are counted by generation and not by time, so one keeps its number when another overtakes it. */
  #details(call: Call): string[] {
    const alike = this.#byKind.get(call.kind)!.filter(({ request }) => request === call.request);
    const details = call.request ? [call.request] : [];
    if (alike.length === 1) return details;
    alike.sort(byAncestry);
    const from = callerApart(call, alike);
    return [...details, `call ${alike.indexOf(call) + 1}`, ...(from ? [`from ${placeText(from)}`] : [])];
  }

  /** "`cache.set` at app.js:18 (GET /users/:id)". */
  nameCall(call: Call, callee = this.#calleeOf(call.frames[0]!)): string {
    const details = this.#details(call).join(', ');
    return `${callee ? `\`${callee}\`` : 'the call'} at ${placeText(call.frames[0]!)}${details && ` (${details})`}`;
  }

  /** A noun phrase for an operation. */
  readonly name = (operation: Alternative): string => {
    const { label, code, site } = operation;
    const own = `${/^(an?|the) /.test(label) ? '' : 'the '}${label}`;
    const call = this.callOf(site);
    if (!call) return own + at(site);
    const name = this.nameCall(call);
    // What a library does in a later callback may be for another call, which waited in its queue.
    const later = (servedCallOf(site!) ?? directSiteOf(site!)) ? undefined : `that followed ${name}`;
    const request = later ? `the request ${later}` : name;
    if (code === 'request on an outside socket') return request;
    if (code === ANSWER) return `the answer to ${request}`;
    if (code.startsWith('data on a')) return `the data ${later ?? `from ${name}`}`;
    const { kind } = operation as Operation;
    const [innermost] = parseFrames(site);
    const isInLibrary = innermost ? isDependency(innermost) : call.isToLibrary;
    if (isInLibrary) {
      const place = kind === 'kernel' ? '' : (/.*(?= \(from )/.exec(at(site))?.[0] ?? '');
      return `${own}${place} ${later ?? `for ${name}`}`;
    }
    const isOwnCall = kind === 'timer' || /^(fs|crypto|dns)\./.test(code);
    return isOwnCall ? name.replace(/^(`.*?`|the call)/, () => own) : `${own} for ${name}`;
  };
}
